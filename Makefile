# make            build build/symtop
# make deps demo  install what the build needs, then profile a bundled server
# make install    see docs/installing.md; for the tests and linters, docs/CONTRIBUTING.md

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTHON ?= /usr/bin/python3

LIBRARY_PACKAGES := libc6-dev libncurses-dev libdw-dev libelf-dev libunwind-dev libiberty-dev \
	libcapstone-dev zlib1g-dev libzstd-dev liblzma-dev libinih-dev libjansson-dev libprotobuf-c-dev \
	libbpf-dev libsqlite3-dev libcurl4-openssl-dev
BUILD_PACKAGES := gcc clang pkg-config protobuf-c-compiler $(LIBRARY_PACKAGES)
TEST_PACKAGES := $(shell sed 's/\#.*//' \
	$(wildcard tests/packages/*.txt tests/packages/$(shell uname -m)/*.txt))

# Expanded late, so that `make deps demo` asks pkg-config only after installing it.
LIBRARIES := ncursesw libdw libelf libunwind-generic capstone zlib libzstd liblzma inih jansson \
	libprotobuf-c sqlite3
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := \
	$$(patsubst -I%,-isystem %,$$(shell $(PKG_CONFIG) --cflags $(LIBRARIES))))$(LIBRARY_CFLAGS)
LIBS = -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBRARIES)) -liberty -lm

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wundef -Wvla -Wwrite-strings -Wpointer-arith
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -isystem $(BUILD)/generated $(LIBRARY_CFLAGS) \
	-DSYMTOP_VERSION='"$(VERSION)"' -DSYMTOP_DATA_DIR='"$(PREFIX)/share/symtop"' $(CPPFLAGS)
MODE_FLAGS := -pthread $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(if $(WERROR),-Werror) $(MODE_FLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(MODE_FLAGS) $(CFLAGS) $(LDFLAGS)
# Prints the target in place of a long command: V=1 prints the command, and -s neither.
BRIEFLY = $(if $(V)$(findstring s,$(firstword -$(MAKEFLAGS))),,@echo '  $@'; )

SOURCES := $(sort $(shell find src ui -name '*.c' ! -name '*.bpf.c'))
PROTOS := $(wildcard src/formats/*.proto)
GENERATED := $(PROTOS:src/formats/%.proto=$(BUILD)/generated/%.pb-c.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(GENERATED:.c=.o)
MAIN := $(BUILD)/src/cli/main.o
ARCHIVE := $(BUILD)/libsymtop.a

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
TEST_ARCHIVE := $(BUILD)/libtestsupport.a

.PHONY: all deps test-deps demo install uninstall dist deb test test-programs unit-tests \
	test-sanitized test-races test-vm bench soak soak-daemon fuzz screenshot option-docs lint \
	lint-format lint-scripts format clean
.DELETE_ON_ERROR:
.SECONDARY:

# Installing comes first even under -j.
ifneq ($(filter deps test-deps,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif

all: $(BUILD)/symtop

# Themes are found relative to the program, here as when installed.
$(BUILD)/symtop: $(MAIN) $(ARCHIVE) | $(BUILD)/themes
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/themes:
	@mkdir -p $(@D)
	ln -sfnr themes $@

$(ARCHIVE): $(filter-out $(MAIN),$(OBJECTS))
$(TEST_ARCHIVE): $(TEST_SUPPORT)
$(ARCHIVE) $(TEST_ARCHIVE):
	@rm -f $@
	$(BRIEFLY)$(AR) qcs $@ $^

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(BRIEFLY)$(COMPILE) -c -o $@ $<

$(BUILD)/generated/%.pb-c.c: src/formats/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=src/formats --c_out=$(@D) $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(BRIEFLY)$(CC) $(SOURCE_FLAGS) $(MODE_FLAGS) $(CFLAGS) -c -o $@ $<

deps:
	@tests/install-packages $(BUILD_PACKAGES)

test-deps:
	@tests/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)

$(BUILD)/workloads/%: tests/workloads/%.c tests/workloads/spin.h
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -pthread $(WORKLOAD_FLAGS) $(LDFLAGS) -o $@ $<

demo: $(BUILD)/symtop $(BUILD)/workloads/churn
	@if [ -t 1 ]; then $< -- $(word 2,$^) 600; else $< -E 10 -- $(word 2,$^) 3; fi

# Each is SOURCE:DESTINATION, below PREFIX.
DATA_FILES := $(foreach theme,$(wildcard themes/*.theme),$(theme):share/symtop/$(theme)) \
	docs/symtop.1:share/man/man1/symtop.1 \
	docs/completions/symtop.bash:share/bash-completion/completions/symtop \
	docs/completions/symtop.zsh:share/zsh/$(or $(ZSH_FOLDER),site-functions)/_symtop \
	docs/completions/symtop.fish:share/fish/vendor_completions.d/symtop.fish \
	$(foreach page,$(wildcard README.md docs/*.md docs/*.svg),$(page):share/doc/symtop/$(page))

UNIT := lib/systemd/system/symtop.service

install: $(BUILD)/symtop
	install -D $< "$(DESTDIR)$(PREFIX)/bin/symtop"
	@set -e; for file in $(DATA_FILES); do \
		install -D -m 644 "$${file%:*}" "$(DESTDIR)$(PREFIX)/$${file#*:}"; done
	sed 's|=/usr/bin/|=$(PREFIX)/bin/|' docs/symtop.service | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(PREFIX)/$(UNIT)"

# A folder that holds someone's own theme stays.
uninstall:
	rm -f "$(DESTDIR)$(PREFIX)/bin/symtop" "$(DESTDIR)$(PREFIX)/$(UNIT)"
	@set -e; for file in $(DATA_FILES); do rm -f "$(DESTDIR)$(PREFIX)/$${file#*:}"; done
	@set -e; for name in symtop/themes symtop doc/symtop/docs doc/symtop; do \
		folder="$(DESTDIR)$(PREFIX)/share/$$name"; \
		[ ! -d "$$folder" ] || rmdir --ignore-fail-on-non-empty "$$folder"; done

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=symtop-$(VERSION)/ -o $(BUILD)/symtop-$(VERSION).tar.gz HEAD

DEB_MAINTAINER ?= The symtop project
DEB_ROOT := $(BUILD)/deb/debian/symtop

# dpkg-shlibdeps works only below a debian/control, and reads the dependencies off the program.
deb: $(BUILD)/symtop
	rm -rf $(BUILD)/deb
	$(MAKE) install DESTDIR=$(DEB_ROOT) PREFIX=/usr ZSH_FOLDER=vendor-completions
	strip $(DEB_ROOT)/usr/bin/symtop
	gzip -9n $(DEB_ROOT)/usr/share/man/man1/symtop.1
	install -d $(DEB_ROOT)/DEBIAN
	cd $(BUILD)/deb && touch debian/control && dpkg-shlibdeps debian/symtop/usr/bin/symtop
	printf '%s\n' 'Package: symtop' 'Version: $(VERSION)' 'Section: devel' 'Priority: optional' \
		"Architecture: $$(dpkg --print-architecture)" 'Maintainer: $(DEB_MAINTAINER)' \
		"Installed-Size: $$(du -sk $(DEB_ROOT) | cut -f1)" \
		"Depends: $$(sed 's/^shlibs:Depends=//' $(BUILD)/deb/debian/substvars), libcapstone$$($(PKG_CONFIG) \
			--modversion capstone | cut -d. -f1)" \
		'Recommends: libbpf1, libcurl4' \
		'Suggests: libc6-dbg, libdebuginfod1' 'Description: live profiler for the terminal' \
		' Shows the hot functions of a running program, with whole call stacks, across' \
		' all its threads and child processes.' >$(DEB_ROOT)/DEBIAN/control
	dpkg-deb --root-owner-group --build $(DEB_ROOT) $(BUILD)

$(BUILD)/tests/unit/%: $(BUILD)/tests/unit/%.o $(TEST_ARCHIVE) $(ARCHIVE) | $(BUILD)/themes
	$(LINK) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/tests/tools/%: $(BUILD)/tests/tools/%.o $(TEST_ARCHIVE) $(ARCHIVE) | $(BUILD)/themes
	$(LINK) -o $@ $^ $(LIBS)

test-programs: $(BUILD)/symtop $(UNIT_TESTS) $(TEST_TOOLS)

unit-tests: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

PYTEST = SYMTOP_BUILD=$(BUILD) SYMTOP_SANITIZE=$(SANITIZE) $(PYTHON) -m pytest -c tests/pytest.ini

test: test-programs unit-tests
	$(PYTEST) $(or $(TESTS),tests)

test-sanitized:
	$(MAKE) BUILD=$(BUILD)/asan SANITIZE=address,undefined test

test-races:
	$(MAKE) BUILD=$(BUILD)/tsan SANITIZE=thread test TESTS='-m races tests'

VM_ARCHES ?= amd64 arm64
VM_WORKLOADS := churn deep obstacles phases split waits
VM_TARGET_amd64 := x86_64-linux-gnu
VM_TARGET_arm64 := aarch64-linux-gnu
VM_WORKLOAD_FLAGS_arm64 := -mbranch-protection=standard

test-vm: $(BUILD)/symtop
	@tests/install-packages $(shell sed 's/#.*//' tests/vm/packages.txt)
	$(MAKE) $(VM_ARCHES:%=guest/%)
	SYMTOP_VM_ARCHES='$(VM_ARCHES)' $(PYTEST) tests/vm/test_guest.py

$(BUILD)/vm/%/kernel:
	tests/vm/unpack-debian $* $(@D) $(LIBRARY_PACKAGES) libgcc-12-dev busybox-static

# clang, because Debian's cross gcc conflicts with gcc-multilib.
guest/%: $(BUILD)/vm/%/kernel
	PKG_CONFIG_SYSROOT_DIR=$(<D)/root \
	PKG_CONFIG_LIBDIR=$(<D)/root/usr/lib/$(VM_TARGET_$*)/pkgconfig:$(<D)/root/usr/share/pkgconfig \
	$(MAKE) BUILD=$(<D) CC='clang --target=$(VM_TARGET_$*) --sysroot=$(abspath $(<D))/root' \
		LDFLAGS=-fuse-ld=lld WORKLOAD_FLAGS=$(VM_WORKLOAD_FLAGS_$*) \
		$(<D)/symtop $(<D)/tests/tools/step_unwind $(VM_WORKLOADS:%=$(<D)/workloads/%)

bench: test-programs
	SYMTOP_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench $(BENCH)

SOAK_MINUTES ?= 20

soak: test-programs
	SYMTOP_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench.soak $(SOAK_MINUTES)

soak-daemon: test-programs
	SYMTOP_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench.soak_daemon $(SOAK_MINUTES)

FUZZ_SECONDS ?= 600
FUZZERS ?= $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))

$(BUILD)/tests/fuzz/%: $(BUILD)/tests/fuzz/%.o $(TEST_ARCHIVE) $(ARCHIVE)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

fuzz:
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang SANITIZE=fuzzer-no-link,address,undefined \
		$(FUZZERS:%=fuzz/%)

fuzz/%: $(BUILD)/tests/fuzz/%_fuzz
	@mkdir -p $(BUILD)/corpus/$*
	$< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix=$(BUILD)/$*- $(BUILD)/corpus/$* $(wildcard tests/fuzz/seeds/$*)

screenshot: test-programs
	SYMTOP_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m screen.screenshot docs/screen.svg

option-docs: $(BUILD)/tests/tools/list_options
	SYMTOP_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m harness.option_docs

C_FILES := $(shell find include src ui tests -name '*.[ch]')

lint: lint-format lint-scripts $(addprefix tidy/,$(filter-out %.bpf.c,$(filter %.c,$(C_FILES))))

lint-format:
	clang-format --dry-run -Werror $(C_FILES)

lint-scripts:
	shellcheck .ci/run tests/install-packages tests/vm/init tests/vm/unpack-debian \
		docs/completions/symtop.bash
	$(PYTHON) -m black --quiet --check --diff -l 100 tests
	$(PYTHON) -m flake8 tests
	cd tests && $(PYTHON) -m mypy --strict --cache-dir=$(abspath $(BUILD))/mypy \
		--exclude /test_ -p bench -p harness -p screen

tidy/%: % | $(GENERATED)
	clang-tidy --quiet $< -- $(SOURCE_FLAGS) $(WARNINGS)

format:
	clang-format -i $(C_FILES)
	$(PYTHON) -m black --quiet -l 100 tests

clean:
	rm -rf $(BUILD)

# Folders with build steps of their own.
include $(wildcard src/*/*.mk tests/*/*.mk)

-include $(OBJECTS:.o=.d) $(TEST_SUPPORT:.o=.d) $(UNIT_TESTS:=.d) $(TEST_TOOLS:=.d) \
	$(wildcard $(BUILD)/tests/fuzz/*.d)
