# SPDX-License-Identifier: GPL-2.0-or-later
#
# For a Linux repository on GitLab: add to .gitlab-ci.yml, and set the project's
# variable VPMU_DEB to the address of what "make deb" built.
vpmu:
  image: debian:12
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    # GitLab caches only within the project, and vpmu skips hidden names there.
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: vpmu
    paths: [.cache/vpmu/ccache]
    when: always
  before_script:
    - apt-get update
    - apt-get install -y bc bison build-essential ccache curl flex git libelf-dev
    - curl -fLo /tmp/vpmu.deb "$VPMU_DEB"
    - apt-get install -y /tmp/vpmu.deb
  script:
    - vpmu build . -o /tmp/new
    - git fetch --depth 1 origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - git checkout -q FETCH_HEAD
    - vpmu build . -o /tmp/old
    - vpmu check --kernel /tmp/new --junit vpmu.xml
    - vpmu compare /tmp/old /tmp/new --limit 1%
  artifacts:
    when: always
    reports:
      junit: vpmu.xml
