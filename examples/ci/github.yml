# SPDX-License-Identifier: GPL-2.0-or-later
#
# For a Linux repository on GitHub: copy to .github/workflows/perf.yml, and set
# the repository's variable VPMU_DEB to the address of what "make deb" built.
name: perf core
on: pull_request
permissions:
  contents: read
jobs:
  vpmu:
    runs-on: ubuntu-latest
    container: debian:12
    env:
      VPMU_DEB: ${{ vars.VPMU_DEB }}
      XDG_CACHE_HOME: /cache
    defaults:
      run:
        shell: bash
    steps:
      - name: Install
        run: |
          apt-get update
          apt-get install -y bc bison build-essential ccache curl flex git libelf-dev zstd
          curl -fLo /tmp/vpmu.deb "$VPMU_DEB"
          apt-get install -y /tmp/vpmu.deb
      # This is the merge of the pull request, and its first parent the base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
      - uses: actions/cache@v4
        with:
          path: /cache/vpmu/ccache
          key: vpmu-${{ github.sha }}
          restore-keys: vpmu-
      - name: Build
        run: |
          vpmu build . -o /tmp/new
          git -c safe.directory="$PWD" checkout -q HEAD^
          vpmu build . -o /tmp/old
      - name: Check
        run: vpmu check --kernel /tmp/new --junit vpmu.xml
      - name: Compare
        run: vpmu compare /tmp/old /tmp/new --limit 1% --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: vpmu
          path: vpmu.xml
