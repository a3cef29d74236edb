# The BPF programs, which bpf_loader.c embeds. They are the same for every processor, so a cross build
# makes them with the host's clang and headers. Where either is missing they are left empty.

BPF_CC ?= clang
BPF_BUILD := $(BUILD)/bpf
BPF_RUNTIMES := $(patsubst src/runtimes/%/walk.c,%,$(wildcard src/runtimes/*/walk.c))
# The walker is built once for each runtime, and the others once.
BPF_PROGRAMS := $(shell find src -name '*.bpf.c' ! -name walker.bpf.c | sort)
BPF_OBJECTS := $(patsubst %,$(BPF_BUILD)/%.o,$(notdir $(BPF_PROGRAMS:.bpf.c=)) $(BPF_RUNTIMES))
vpath %.bpf.c $(dir $(BPF_PROGRAMS))
BPF_FLAGS = -target bpf -mcpu=v3 -ffreestanding -std=gnu11 -O2 -g -fdebug-compilation-dir=. \
	-idirafter /usr/include/$$($(BPF_CC) -print-multiarch 2>/dev/null || cc -print-multiarch) \
	-Wall -Wextra -Wno-undefined-internal $(if $(WERROR),-Werror)
BPF_WALKER_FLAGS = -DRUNTIME=$(1) -include src/runtimes/$(1)/walk.c
BPF_HEADERS := $(wildcard src/bpf/*.h src/runtimes/walk.h src/runtimes/*/*.h \
	src/*/*/*_protocol.h src/*/*/*.bpf.h)

# Its name changes when a tool is installed or removed.
BPF_TOOLS := $(BPF_BUILD)/tools-$(words $(shell command -v $(BPF_CC)) \
	$(wildcard /usr/include/bpf/bpf_helpers.h))

define BPF_COMPILE
$(BRIEFLY)if echo '#include <bpf/bpf_helpers.h>' | $(BPF_CC) -E -x c - >/dev/null 2>&1; \
	then $(BPF_CC) $(BPF_FLAGS) $(1) -c -o $@ $<; \
	else echo "$@ needs $(BPF_CC) and libbpf-dev; script frames will be approximate"; : >$@; fi
endef

$(BPF_TOOLS):
	@mkdir -p $(@D) && rm -f $(@D)/tools-* && touch $@

$(BPF_BUILD)/%.o: %.bpf.c $(BPF_HEADERS) $(BPF_TOOLS)
	$(call BPF_COMPILE,)

$(BPF_RUNTIMES:%=$(BPF_BUILD)/%.o): $(BPF_BUILD)/%.o: src/runtimes/bpf/walker.bpf.c src/runtimes/%/walk.c \
		$(BPF_HEADERS) $(BPF_TOOLS)
	$(call BPF_COMPILE,$(call BPF_WALKER_FLAGS,$*))

$(BUILD)/generated/bpf_objects.inc: $(BPF_OBJECTS)
	@mkdir -p $(@D)
	$(BRIEFLY)for object in $^; do \
		echo "{\"$$(basename $$object .o)\", $$(wc -c <$$object), \"\""; \
		od -An -v -tx1 $$object | sed 's/ /\\x/g; s/.*/"&"/'; echo '},'; done >$@

$(BUILD)/src/bpf/bpf_loader.o tidy/src/bpf/bpf_loader.c: $(BUILD)/generated/bpf_objects.inc

.PHONY: lint-bpf
lint: lint-bpf
lint-bpf:
	clang-tidy --quiet $(BPF_PROGRAMS) -- $(BPF_FLAGS)
	clang-tidy --quiet --checks=-bugprone-suspicious-include src/runtimes/bpf/walker.bpf.c -- \
		$(BPF_FLAGS) $(call BPF_WALKER_FLAGS,python)
