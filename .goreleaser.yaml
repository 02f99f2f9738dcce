# `goreleaser release --snapshot --clean` builds everything into dist/.
# scripts/release-check does that, and tries the results.
version: 2
project_name: fsmount

before:
  hooks:
    - scripts/manuals bin/manuals

builds:
  - main: ./cmd/fsmount
    env: [CGO_ENABLED=0]
    goos: [linux]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    ldflags: ["-s -w -X main.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"

archives:
  - formats: [tar.gz]
    wrap_in_directory: true
    files:
      - README.md
      - CHANGELOG.md
      - docs/*.md
      - docs/openapi.yaml
      - docs/speed.svg
      # By name, so that a db-url left in deploy/ is never shipped.
      - deploy/compose.yaml
      - deploy/fsmount-rebind
      - deploy/*/*
      - {src: bin/manuals/man/*, dst: man}
      - {src: bin/manuals/completions/*, dst: completions}

nfpms:
  - formats: [deb, rpm]
    maintainer: The fsmount authors
    description: |-
      Durable workspaces for AI agents
      fsmount presents a namespace stored in Postgres or SQLite as a real
      directory, with exact quotas.
    section: utils
    # Only users other than root need it to mount.
    recommends: [fuse3]
    contents:
      - {src: ../bin/fsmount, dst: /usr/sbin/mount.fsmount, type: symlink}
      - {src: deploy/fsmount-rebind, dst: /usr/bin/fsmount-rebind}
      - {src: deploy/systemd/*.service, dst: /usr/lib/systemd/system/}
      - {dst: /etc/fsmount, type: dir, file_info: {mode: 0700}}
      - {src: bin/manuals/man/*, dst: /usr/share/man/man1/}
      - {src: bin/manuals/completions/fsmount.bash, dst: /usr/share/bash-completion/completions/fsmount}
      - {src: bin/manuals/completions/fsmount.fish, dst: /usr/share/fish/vendor_completions.d/fsmount.fish}
      - {src: bin/manuals/completions/fsmount.zsh, dst: /usr/share/zsh/vendor-completions/_fsmount, packager: deb}
      - {src: bin/manuals/completions/fsmount.zsh, dst: /usr/share/zsh/site-functions/_fsmount, packager: rpm}
      - {src: README.md, dst: /usr/share/doc/fsmount/README.md}
      - {src: docs/*.md, dst: /usr/share/doc/fsmount/docs/}
      - {src: docs/speed.svg, dst: /usr/share/doc/fsmount/docs/speed.svg}
      - {src: docs/openapi.yaml, dst: /usr/share/doc/fsmount/docs/openapi.yaml}

checksum:
  name_template: checksums.txt

# CHANGELOG.md has the changes.
changelog:
  disable: true

# Where to publish is for whoever releases to say.
release:
  disable: true
