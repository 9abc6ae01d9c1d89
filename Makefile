# SPDX-License-Identifier: GPL-2.0-or-later
#
# This only forwards, to meson's build and to scripts/: see docs/building.md.

# Two builds in one directory would undo each other's work.
locked := flock build/lock
ninja := $(locked) ninja -C build

.NOTPARALLEL:
.PHONY: all install uninstall deb demo check check-long bench bench-kernel lint format clean

all: build/config.status
	@$(ninja)

# Under sudo, building would start again in root's cache.
install: $(shell test -e build -a ! -O build || echo all)
	@scripts/install

uninstall:
	@scripts/install --remove

deb: all
	@scripts/install-packages deb
	@$(locked) scripts/build-deb

demo: all
	build/vpmu run -- perf stat sha256sum COPYING

check: all
	@scripts/install-packages check
	@scripts/fetch debian-kernel
	@scripts/check --no-suite long

check-long: all kernel-debug kernel-kvm kernel-lockstat kernel-stock-lockstat
	@scripts/install-packages check check-long
	@scripts/fetch debian-kernel
	@scripts/fetch debian-kernel-6.12
	@scripts/fetch newest-linux
	@$(locked) scripts/build-qemu clang
	@$(locked) scripts/build-qemu sanitized
	@$(locked) scripts/build-fuzzers
	@scripts/build-disk
	@scripts/check --suite long

bench: all
	@scripts/install-packages bench
	@$(locked) scripts/build-qemu stock
	@$(locked) scripts/build-qemu plugins
	@$(locked) tests/bench/make-inputs
	build/tests/bench/bench $(BENCH)

bench-kernel: $(addprefix bench-kernel-,$(or $(BENCH),slab mux cgroup lock))

bench-kernel-slab bench-kernel-mux: bench-kernel-%: all kernel-before
	@scripts/install-packages bench-kernel
	build/tests/bench/kernel/$*

bench-kernel-lock: all kernel-lockstat kernel-stock-lockstat
	build/tests/bench/kernel/lock

bench-kernel-cgroup: all
	@scripts/install-packages bench-kernel
	@$(locked) scripts/build-kernel bperf
	@$(locked) scripts/build-perf stock-bpf
	build/tests/bench/kernel/cgroup

lint: all
	@scripts/lint

format: build/config.status
	@scripts/lint format

kernel-%: build/config.status
	@$(locked) scripts/build-kernel $*

clean:
	@scripts/series saved qemu
	@scripts/series saved linux
	rm -rf build

# These lead into the cache, so they are missing when that has been emptied.
sources := build/source/qemu/VERSION build/source/linux/Makefile build/meson
$(sources): ;

build/config.status: configure scripts/install-packages $(sources)
	@if test -f $@; then bash $@; else ./configure; fi
