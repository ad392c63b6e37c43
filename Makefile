# make          build build/denoised
# make demo     install what is missing, then denoise a clip through the daemon (IN=file for yours)
# make test     install what is missing, then run every test
# make lint     formatting and static checks; make format rewrites the sources
# make install  honours PREFIX and DESTDIR; make deb builds a package in build/
# V=1 shows the compilers' command lines. api-docs/development.md has the other targets.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
# The first of CUDA 13 or later. The last build's is a candidate because sudo changes PATH.
ifeq ($(origin NVCC),undefined)
NVCC := $(shell for nvcc in $$(command -v nvcc) /usr/local/cuda/bin/nvcc $(file <$(BUILD)/nvcc); do \
    $$nvcc --version 2>/dev/null | grep -Eq 'release (1[3-9]|[2-9][0-9])' && echo $$nvcc && break; done)
endif
# Machine code for one generation also runs on its later minor versions, such as 86 and 89.
CUDA_ARCHS ?= 75 80 90 100 120
# A list for -fsanitize=, such as address,undefined or thread.
SANITIZE ?=
CFLAGS ?= -O2 -g

MAKEFLAGS += --no-builtin-rules --no-print-directory
PARALLEL := $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

BUILD_PACKAGES := build-essential pkg-config libavformat-dev libavcodec-dev libavutil-dev \
    libswscale-dev libmicrohttpd-dev libjansson-dev libuv1-dev libsqlite3-dev libpq-dev \
    libcurl4-openssl-dev libinih-dev libsystemd-dev libgnutls28-dev libffmpeg-nvenc-dev
DEMO_PACKAGES := $(BUILD_PACKAGES) ffmpeg curl jq
# Ubuntu has Chromium only as a snap, so the web page's tests are skipped there.
BROWSER_PACKAGES := $(if $(shell grep -is '^ID.*ubuntu' /etc/os-release),,chromium chromium-driver \
    python3-selenium)
TEST_PACKAGES := $(DEMO_PACKAGES) $(BROWSER_PACKAGES) ca-certificates check openssl postgresql \
    procps python3-jsonschema python3-numpy python3-pil python3-pytest
LINT_PACKAGES := $(TEST_PACKAGES) clang-format clang-tidy shellcheck python3-venv

LIBRARIES := libavformat libavcodec libavutil libswscale libmicrohttpd jansson libuv sqlite3 \
    libpq libcurl inih libsystemd gnutls
library_flags = $(patsubst -I%,-isystem %,$(shell pkg-config --silence-errors --cflags $(1)))

DN_CPPFLAGS := -Isrc -D_GNU_SOURCE -DDN_VERSION='"$(VERSION)"' -DDN_HAVE_CUDA=$(if $(NVCC),1,0) \
    $(call library_flags,$(LIBRARIES))
DN_CFLAGS := -std=c11 -pthread -fopenmp-simd -Wall -Wextra -Wshadow -Wstrict-prototypes \
    -Wmissing-prototypes -Wformat=2 -Wno-format-truncation -Wno-psabi -Werror
DN_LDLIBS := -Wl,--as-needed,--gc-sections $(shell pkg-config --silence-errors --libs $(LIBRARIES)) -lm -pthread
ifneq ($(SANITIZE),)
DN_CFLAGS += -fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer
endif
BRIEFLY = $(if $(V),,@echo "  $@";)
COMPILE = $(BRIEFLY) $(CC) $(DN_CPPFLAGS) $(CPPFLAGS) $(DN_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
LINK = $(BRIEFLY) $(CC) $(DN_CFLAGS) $(CFLAGS) $(LDFLAGS) $^ $(DN_LDLIBS) -o $@

.PHONY: all program install deb demo openapi rules quality bench bench-queue clean FORCE
.PHONY: test run-tests test-sanitized test-ffmpeg test-contract fuzz lint run-lint format
.DELETE_ON_ERROR:

all:
	@$(MAKE) $(PARALLEL) program

program: $(BUILD)/denoised
	$(if $(NVCC),,@echo "Built without CUDA 13's nvcc: $< runs on the CPU only.")

# The program

# The CPU kernels are built once for each instruction set.
ISAS := base $(if $(findstring x86_64,$(shell $(CC) -dumpmachine)),avx2 avx512)
ISA_FLAGS_avx2 := -march=x86-64-v3
ISA_FLAGS_avx512 := -march=x86-64-v4 -mprefer-vector-width=512
KERNEL_CFLAGS := -O3 -fno-math-errno -fno-trapping-math -ffp-contract=fast
KERNEL_SOURCES := $(wildcard src/backend/cpu/*.c)

OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out src/cli/main.c,$(wildcard src/*/*.c))) \
    $(foreach isa,$(ISAS),$(KERNEL_SOURCES:%.c=$(BUILD)/%.$(isa).o))

define isa_rule
$(BUILD)/%.$(1).o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE) $(KERNEL_CFLAGS) $(ISA_FLAGS_$(1)) -DDN_ISA=$(1)
endef
$(foreach isa,$(ISAS),$(eval $(call isa_rule,$(isa))))

$(BUILD)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

ifneq ($(NVCC),)
OBJECTS += $(patsubst %.cu,$(BUILD)/%.o,$(wildcard cuda/*.cu))
DN_LDLIBS += -L$(dir $(realpath $(NVCC)))../lib64 -lcudart_static -lstdc++ -ldl -lrt
NVCC_FLAGS = -std=c++20 -O3 -Isrc -lineinfo -Werror all-warnings -Xfatbin -compress-all \
    $(foreach a,$(CUDA_ARCHS),-gencode arch=compute_$(if $(filter 75,$(a)),75,$(SOURCE_ARCH)),code=sm_$(a))
SOURCE_ARCH := 75
# These use the larger matrix instructions where there are any.
$(BUILD)/cuda/nlmeans.o $(BUILD)/cuda/fastnlm.o: SOURCE_ARCH := 80

$(BUILD)/%.o: %.cu
	@mkdir -p $(@D)
	$(BRIEFLY) $(NVCC_LAUNCHER) $(NVCC) $(NVCC_FLAGS) -MMD -MP -MF $(@:.o=.d) -c $< -o $@
endif

# Installing or removing CUDA rebuilds the sources that ask whether it is there.
$(patsubst %.c,$(BUILD)/%.o,$(shell grep -l DN_HAVE_CUDA src/*/*.c)): $(BUILD)/nvcc
$(BUILD)/nvcc: FORCE
	@mkdir -p $(@D)
	@echo '$(NVCC)' | cmp -s - $@ || echo '$(NVCC)' >$@

# Files that DN_EMBED builds into the program.
EMBEDDED := $(filter-out %.c %.h,$(wildcard src/http/*.* src/http/*/*))
$(patsubst %.c,$(BUILD)/%.o,$(shell grep -l DN_EMBED src/http/*.c)): $(EMBEDDED)

$(BUILD)/denoised: $(BUILD)/src/cli/main.o $(OBJECTS)
	$(LINK)

SYSCONFDIR ?= $(if $(filter /usr,$(PREFIX)),,$(PREFIX))/etc
CONFIG = $(DESTDIR)$(SYSCONFDIR)/denoised/denoised.conf
# Installs a file whose paths are written for the package: $(call relocate,FILE,MODE,TARGET)
relocate = sed -E 's:/usr/(bin/denoised|share/doc):$(PREFIX)/\1:; s:/etc/denoised:$(SYSCONFDIR)/denoised:' \
    $(1) | install -D -m $(2) /dev/stdin "$(DESTDIR)$(PREFIX)/$(3)"

install: all
	install -D -m 755 $(BUILD)/denoised "$(DESTDIR)$(PREFIX)/bin/denoised"
	test -e "$(CONFIG)" || install -D -m 644 etc/denoised.conf "$(CONFIG)"
	$(call relocate,etc/setup,755,lib/denoised/setup)
	$(call relocate,systemd/denoised.service,644,lib/systemd/system/denoised.service)
	$(call relocate,systemd/denoised.socket,644,lib/systemd/system/denoised.socket)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/denoised" README.md
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/denoised/etc" etc/denoised.conf
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/denoised/api-docs" api-docs/*.*
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/doc/denoised/api-docs/images" api-docs/images/*
	$(if $(DESTDIR),,@echo "For a service: sudo $(PREFIX)/lib/denoised/setup && sudo systemctl enable --now denoised")

deb:
	@.ci/install-packages $(BUILD_PACKAGES) dpkg-dev
	rm -rf $(BUILD)/deb
	@$(MAKE) install PREFIX=/usr DESTDIR=$(BUILD)/deb
	etc/deb/build $(BUILD)/deb $(VERSION) $(BUILD)

quality: all
	$(if $(CLIPS),,$(error name a folder of clean clips: make quality CLIPS=folder))
	@.ci/install-packages ffmpeg python3-numpy
	$(PYTHON) tests/bench/quality.py $(BUILD)/denoised "$$CLIPS" $(QUALITY_FLAGS)

# The fitter runs the CPU's own kernels, so it is built as they are, for this processor.
$(BUILD)/tests/fit/%.o: DN_CFLAGS += -march=native -mprefer-vector-width=512
$(BUILD)/tests/fit/%.o: CFLAGS += $(KERNEL_CFLAGS)
$(BUILD)/fit: $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/fit/*.c)) $(OBJECTS)
	$(LINK)

rules: $(BUILD)/fit
	$(if $(CLIPS),,$(error name a folder of clean clips: make rules CLIPS=folder))
	$(PYTHON) tests/bench/fit_rules.py $< "$$CLIPS" src/filter/collab_rules.c

openapi: all
	$(BUILD)/denoised openapi > api-docs/openapi.json

# A $ in the file's name is not make's to expand.
override IN := $(value IN)
export IN

demo:
	@.ci/install-packages $(DEMO_PACKAGES)
	@$(MAKE) all
	@tests/demo $(BUILD)/denoised "$$IN"

# Tests: tests/unit/NAME_test.c and tests/kernel/NAME_test.c each define NAME_suite().

suites_in = $(patsubst tests/$(1)/%_test.c,X(%),$(sort $(wildcard tests/$(1)/*_test.c)))
TEST_SOURCES := tests/main.c $(wildcard tests/unit/*.c tests/kernel/*.c tests/oracle/*.c)
TEST_CPPFLAGS := -Itests $(call library_flags,check)
SUITE_FLAGS := -D'UNIT_SUITES(X)=$(call suites_in,unit)' \
    -D'KERNEL_SUITES(X)=$(call suites_in,kernel)'

$(BUILD)/tests/%.o: DN_CPPFLAGS += $(TEST_CPPFLAGS)
$(BUILD)/tests/main.o: DN_CPPFLAGS += $(SUITE_FLAGS)
$(BUILD)/tests/main.o: tests/unit tests/kernel

$(BUILD)/check: $(TEST_SOURCES:%.c=$(BUILD)/%.o) $(OBJECTS)
	$(LINK) $(shell pkg-config --libs check)

bench-queue:
	@.ci/install-packages $(DEMO_PACKAGES) postgresql wrk
	@$(MAKE) $(PARALLEL) program $(BUILD)/store-bench
	BUILD=$(BUILD) tests/bench/queue

$(BUILD)/store-bench: $(BUILD)/tests/bench/store.o $(OBJECTS)
	$(LINK)

test:
	@.ci/install-packages $(TEST_PACKAGES)
	@$(MAKE) $(PARALLEL) run-tests

run-tests: program $(BUILD)/check
	$(BUILD)/check
	DENOISED=$(abspath $(BUILD)/denoised) $(PYTHON) -m pytest -q -rs tests/e2e $(PYTEST_FLAGS)

test-sanitized:
	@$(MAKE) test BUILD=$(BUILD)/sanitized NVCC= SANITIZE=address,undefined CFLAGS='-O1 -g'

# make test-ffmpeg runs the media tests against another FFmpeg from conda-forge, such as FFMPEG=7.1.
# Only the sources that may include its headers are built again.

FFMPEG ?= newest
OTHER := $(BUILD)/ffmpeg-$(FFMPEG)
FFMPEG_USERS := $(wildcard src/media/*.c src/pipeline/*.c src/cli/*.c src/worker/*.c)

$(OTHER)/ready: | .venv/ready
	.venv/bin/python .ci/fetch-ffmpeg.py $(FFMPEG) $(OTHER)
	@touch $@

$(OTHER)/%.o: %.c $(OTHER)/ready
	@mkdir -p $(@D)
	$(subst -Isrc,-Isrc -isystem $(OTHER)/include,$(COMPILE))

$(OTHER)/denoised: $(FFMPEG_USERS:%.c=$(OTHER)/%.o) \
    $(filter-out $(FFMPEG_USERS:%.c=$(BUILD)/%.o),$(OBJECTS))
	$(LINK) -L$(OTHER)/lib -Wl,-rpath,$(abspath $(OTHER))/lib,--allow-shlib-undefined

test-ffmpeg:
	@.ci/install-packages $(TEST_PACKAGES) python3-venv
	@$(MAKE) $(PARALLEL) $(OTHER)/denoised
	DENOISED=$(abspath $(OTHER))/denoised $(PYTHON) -m pytest -q tests/e2e/test_media.py $(PYTEST_FLAGS)

# make bench times whole jobs beside FFmpeg; ROWS picks some, as in ROWS='y4m*'.

bench:
	@.ci/install-packages $(DEMO_PACKAGES) python3-opencv
	@$(MAKE) all
	set -f; $(PYTHON) tests/bench/jobs.py $(BUILD)/denoised $(ROWS)

# make test-contract holds the daemon against openapi.json, with Schemathesis and a generated client.

test-contract: all
	@.ci/install-packages $(TEST_PACKAGES) python3-venv
	$(PYTHON) -m venv $(BUILD)/contract
	$(BUILD)/contract/bin/pip install --quiet -r tests/contract/requirements.txt
	DENOISED=$(abspath $(BUILD)/denoised) PYTHONPATH=tests/e2e PATH="$(abspath $(BUILD))/contract/bin:$$PATH" \
	    python -m pytest -q -s --tb=short -p conftest tests/contract

# make fuzz runs each parser under libFuzzer. Add -j to run several at once.

FUZZ_SECONDS ?= 600
FUZZERS := $(patsubst tests/fuzz/%_fuzz.c,%,$(wildcard tests/fuzz/*_fuzz.c))

fuzz:
	@.ci/install-packages $(BUILD_PACKAGES) clang libclang-rt-dev
	@$(MAKE) $(FUZZERS:%=fuzz-%) BUILD=$(BUILD)/fuzz NVCC= CC=clang CFLAGS='-O1 -g -w' \
	    SANITIZE=fuzzer-no-link,address,undefined KERNEL_CFLAGS='-O0 -fno-sanitize=all'

$(FUZZERS:%=$(BUILD)/%_fuzz): $(BUILD)/%: $(BUILD)/tests/fuzz/%.o $(OBJECTS)
	$(LINK) -fsanitize=fuzzer

fuzz-%: $(BUILD)/%_fuzz
	install -D tests/fuzz/$*.seed $<.corpus/seed
	$< -max_total_time=$(FUZZ_SECONDS) -max_len=10000 -verbosity=0 -print_final_stats=1 \
	    -artifact_prefix=$<. $<.corpus

# Lint

C_FILES := $(shell find src tests -name '*.c')
FORMATTED := $(shell find src cuda tests -name '*.[ch]' -o -name '*.cu' -o -name '*.cuh')
SHELL_SCRIPTS = $(shell grep -rIlE '^#!.*sh$$' .ci etc tests --exclude-dir=__pycache__)

lint:
	@.ci/install-packages $(LINT_PACKAGES)
	@$(MAKE) $(PARALLEL) run-lint

run-lint: .venv/ready $(C_FILES:%.c=$(BUILD)/tidy/%.ok)
	clang-format --dry-run -Werror $(FORMATTED)
	shellcheck $(SHELL_SCRIPTS)
	.venv/bin/ruff check .ci tests
	.venv/bin/ruff format --check .ci tests
	.venv/bin/mypy --strict .ci/*.py tests/bench

$(BUILD)/tidy/%.ok: TIDY_FLAGS = -std=c11 $(DN_CPPFLAGS) $(TEST_CPPFLAGS) $(SUITE_FLAGS) -DDN_ISA=base
$(BUILD)/tidy/%.ok: %.c .clang-tidy
	@mkdir -p $(@D)
	@echo clang-tidy $<
	@$(CC) $(TIDY_FLAGS) -MM -MP -MT $@ -MF $(@:.ok=.d) $<
	@clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
	@touch $@

.venv/ready: .ci/requirements.txt
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet -r $<
	@touch $@

format: .venv/ready
	clang-format -i $(FORMATTED)
	.venv/bin/ruff format .ci tests

clean:
	rm -rf $(BUILD)

-include $(shell find $(wildcard $(addprefix $(BUILD)/,src cuda tests tidy ffmpeg-$(FFMPEG)/src)) /dev/null -name '*.d')
