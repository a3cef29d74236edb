# make            build build/symtop
# make deps demo  install what the build needs, then profile a bundled server
# make test-deps test, make lint, make bench: see the README

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CFLAGS ?= -O2 -g
PYTHON ?= /usr/bin/python3

BUILD_PACKAGES := gcc libc6-dev pkg-config libncurses-dev libdw-dev libelf-dev libunwind-dev \
	libiberty-dev libcapstone-dev zlib1g-dev libzstd-dev liblzma-dev libinih-dev libjansson-dev \
	libprotobuf-c-dev protobuf-c-compiler
TEST_PACKAGES := $(shell sed 's/\#.*//' tests/packages/*.txt)

# Expanded late, so that `make deps demo` asks pkg-config only after installing it.
LIBRARIES := ncursesw libdw libelf libunwind-generic capstone zlib libzstd liblzma inih jansson \
	libprotobuf-c
LIBRARY_CFLAGS = $(eval LIBRARY_CFLAGS := \
	$$(patsubst -I%,-isystem %,$$(shell pkg-config --cflags $(LIBRARIES))))$(LIBRARY_CFLAGS)
LIBS = -Wl,--as-needed $(shell pkg-config --libs $(LIBRARIES)) -liberty -lm

WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wundef -Wvla -Wwrite-strings -Wpointer-arith
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Iinclude -isystem $(BUILD)/generated $(LIBRARY_CFLAGS) \
	-DSYMTOP_VERSION='"$(VERSION)"' -DSYMTOP_DATA_DIR='"$(PREFIX)/share/symtop"' $(CPPFLAGS)
MODE_FLAGS := -pthread $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(if $(WERROR),-Werror) $(MODE_FLAGS) $(CFLAGS) -MMD -MP
LINK = $(CC) $(MODE_FLAGS) $(CFLAGS) $(LDFLAGS)

SOURCES := $(wildcard src/*/*.c ui/*.c)
PROTOS := $(wildcard src/formats/*.proto)
GENERATED := $(PROTOS:src/formats/%.proto=$(BUILD)/generated/%.pb-c.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o) $(GENERATED:.c=.o)
MAIN := $(BUILD)/src/cli/main.o
ARCHIVE := $(BUILD)/libsymtop.a

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
TEST_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/support/*.c))
TEST_ARCHIVE := $(BUILD)/libtestsupport.a

.PHONY: all deps test-deps demo test test-programs unit-tests test-sanitized test-races bench \
	soak fuzz screenshot lint lint-format lint-scripts format clean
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
	$(AR) qcs $@ $^

$(BUILD)/%.o: %.c | $(GENERATED)
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

$(BUILD)/generated/%.pb-c.c: src/formats/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=src/formats --c_out=$(@D) $<

$(BUILD)/generated/%.o: $(BUILD)/generated/%.c
	$(CC) $(SOURCE_FLAGS) $(MODE_FLAGS) $(CFLAGS) -c -o $@ $<

deps:
	@tests/install-packages $(BUILD_PACKAGES)

test-deps:
	@tests/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)

$(BUILD)/churn: tests/workloads/churn.c tests/workloads/spin.h
	@mkdir -p $(@D)
	$(CC) -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -pthread -o $@ $<

demo: $(BUILD)/symtop $(BUILD)/churn
	@if [ -t 1 ]; then $(BUILD)/symtop -- $(BUILD)/churn 600; \
	else $(BUILD)/symtop -E 10 -- $(BUILD)/churn 3; fi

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

bench: test-programs
	SYMTOP_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench $(BENCH)

SOAK_MINUTES ?= 20

soak: test-programs
	SYMTOP_BUILD=$(BUILD) PYTHONPATH=tests $(PYTHON) -m bench.soak $(SOAK_MINUTES)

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

C_FILES := $(shell find include src ui tests -name '*.[ch]')

lint: lint-format lint-scripts $(addprefix tidy/,$(filter %.c,$(C_FILES)))

lint-format:
	clang-format --dry-run -Werror $(C_FILES)

lint-scripts:
	shellcheck .ci/run tests/install-packages
	$(PYTHON) -m black --quiet --check --diff -l 100 tests
	$(PYTHON) -m flake8 tests
	cd tests && $(PYTHON) -m mypy --strict --cache-dir=$(abspath $(BUILD))/mypy -p bench -p harness -p screen

tidy/%: % | $(GENERATED)
	clang-tidy --quiet $< -- $(SOURCE_FLAGS) $(WARNINGS)

format:
	clang-format -i $(C_FILES)
	$(PYTHON) -m black --quiet -l 100 tests

clean:
	rm -rf $(BUILD)

-include $(OBJECTS:.o=.d) $(TEST_SUPPORT:.o=.d) $(UNIT_TESTS:=.d) $(TEST_TOOLS:=.d) \
	$(wildcard $(BUILD)/tests/fuzz/*.d)
