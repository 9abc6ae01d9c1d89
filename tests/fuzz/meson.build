# SPDX-License-Identifier: GPL-2.0-or-later
#
# Targets of libFuzzer, which scripts/build-fuzzers builds with Clang.
fuzzers = {
  'files': {'sources': host_fs_sources, 'dependencies': glib},
  'models': {'sources': pmu_model_sources, 'dependencies': glib},
  'registers': {'sources': pmu_core_sources, 'dependencies': glib},
  'reports': {'dependencies': runner},
  'roots': {'dependencies': runner},
  'streams': {'dependencies': runner},
}
fuzzer_programs = []
foreach name, parts : fuzzers
  fuzzer_programs += executable(
    name, name + '.c', kwargs: parts, include_directories: root_inc,
    link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
alias_target('fuzzers', fuzzer_programs)
