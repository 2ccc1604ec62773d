# The one way in. `make help` lists the targets.

CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/tidegate
RENDERERS := kubernetes-helm=4.2.0 kustomize=5.8.1
LAB_PACKAGES := kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16 $(RENDERERS) openssh go-sops=3.13.1 age \
    oras=1.2.3 cosign=3.0.4 gitea=1.25.5
# Its signatures have another format. One folder cannot hold both versions.
COSIGN2_PACKAGES := cosign=2.6.0
IMAGE_PACKAGES := $(RENDERERS) ca-certificates
RELEASE_PACKAGES := kubernetes-helm=4.2.0 oras=1.2.3 syft jq
FUZZ_PACKAGES := compiler-rt_linux-$(if $(filter x86_64,$(shell uname -m)),64,aarch64)=19
LINT_PACKAGES := cargo-deny=0.19 shellcheck=0.11 actionlint=1.7 ruff=0.16 mypy=2.3 py-rattler=0.26 nodejs=22
# A folder is named after its packages, so that changing them installs afresh.
folder_for = $(CACHE)/$(1)-$(firstword $(shell echo '$(2)' | cksum))
LAB := $(call folder_for,lab,$(LAB_PACKAGES))
COSIGN2 := $(call folder_for,cosign,$(COSIGN2_PACKAGES))
IMAGE_TOOLS := $(call folder_for,image,$(IMAGE_PACKAGES))
RELEASE_TOOLS := $(call folder_for,release,$(RELEASE_PACKAGES))
FUZZ_TOOLS := $(call folder_for,fuzz,$(FUZZ_PACKAGES))
LINT := $(call folder_for,lint,$(LINT_PACKAGES))

# Set LAB_BIN to a folder that has etcd, etcdctl, kube-apiserver, kube-controller-manager, kubectl, helm, kustomize,
# sshd, ssh-keygen, sops, age-keygen, oras, gitea, cosign, and cosign 2 as cosign2.
ifeq ($(LAB_BIN),)
LAB_BIN := $(LAB)/bin
LAB_INSTALLED := $(LAB)/.installed
endif
export LAB_BIN
# Tidegate finds helm and kustomize on the PATH.
export PATH := $(abspath $(LAB_BIN)):$(PATH)

# The end-to-end tests often wait.
RUST_TEST_THREADS ?= 5
export RUST_TEST_THREADS
# Kubernetes' programs take most of the tests' CPU. These trade memory for less garbage collection.
test test-ui test-versions: export GOGC = 600
test test-ui test-versions: export GOMEMLIMIT = 3GiB

# conda-forge has no OCI registry, no promtool and no Alertmanager. Unless these variables or the PATH have them, Debian's are unpacked.
from_debian = $(or $(shell command -v $(1)),$(CACHE)/debian/usr/bin/$(1))
LAB_REGISTRY ?= $(call from_debian,docker-registry)
LAB_PROMETHEUS ?= $(call from_debian,prometheus)
LAB_PROMTOOL ?= $(call from_debian,promtool)
LAB_ALERTMANAGER ?= $(call from_debian,prometheus-alertmanager)
export LAB_REGISTRY LAB_PROMETHEUS LAB_PROMTOOL LAB_ALERTMANAGER

TARGET := $(or $(CARGO_TARGET_DIR),target)
BIN := $(TARGET)/debug

PROFILE ?= release
PRODUCT := --bin tidegate --bin tidegate-controller --bin tidegate-agent
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE := $(TARGET)/image/tidegate.tar
DIST := $(TARGET)/dist/tidegate-$(VERSION)-linux-$(shell uname -m).tar.gz

.PHONY: help build demo test test-ui test-install test-versions publish advisories bench chaos fuzz programs dist image image-root lint lint-charts lint-crates generate

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile

build: ## Build the programs into target/debug
	cargo build --locked --workspace

demo: $(LAB_INSTALLED) build ## Start a hub and three members, and take a repository through them
	@$(BIN)/tidegate-demo

test: $(LAB_INSTALLED) $(LAB_REGISTRY) $(LAB_PROMETHEUS) $(LAB_PROMTOOL) $(LAB_ALERTMANAGER) ## Run every test; ONLY=word runs those with the word in their name
	cargo build --locked --workspace --all-targets
	cargo test --locked --workspace -- $(ONLY)

test-ui: $(LAB_INSTALLED) $(LINT)/.installed ## Test the dashboard; needs chromium and firefox
	cargo build --locked --workspace --all-targets
	PATH='$(abspath $(BIN)):$(LINT)/bin':"$$PATH" e2e/ui/run.sh

# Each pair is a hub's version and its members'. Each version is a hub once, and a member once.
VERSIONS ?= 1.29/1.34 1.34/1.29 1.30/1.33 1.33/1.30 1.31/1.32 1.32/1.31
KUBERNETES := $(CACHE)/kubernetes-
test-versions: $(LAB_INSTALLED) $(patsubst %,$(KUBERNETES)%/.installed,$(subst /, ,$(VERSIONS))) ## Run the main tests on other versions of Kubernetes; VERSIONS='HUB/MEMBER ...'
	cargo build --locked --workspace --all-targets
	e2e/tools/versions.sh '$(KUBERNETES)' $(VERSIONS)

test-install: $(LAB_INSTALLED) ## Install, upgrade and uninstall the charts on a real node; needs root, or SUDO=sudo
	@$(SUDO) e2e/install/run.sh --check
	$(MAKE) image dist PROFILE=dev IMAGE='$(TARGET)/image/test.tar' DIST='$(TARGET)/dist/test.tar.gz'
	$(SUDO) e2e/install/run.sh '$(TARGET)/image/test.tar' '$(TARGET)/dist/test.tar.gz' '$(LAB_BIN)'

bench: $(LAB_INSTALLED) ## Measure speed and memory; ARGS='--help' lists the parts and sizes
	cargo build --locked --workspace --release $(PRODUCT) --bin tidegate-bench
	$(TARGET)/release/tidegate-bench $(ARGS)

chaos: $(LAB_INSTALLED) build ## Run rollouts under faults, once for each of SEEDS
	$(BIN)/tidegate-chaos $(or $(SEEDS),1 2 3)

# Unoptimized, compiling a deeply nested regular expression overflows a test's 2 MiB of stack. A release needs under 512 KiB.
fuzz: export RUST_MIN_STACK = 8388608
fuzz: export FUZZ_SECONDS ?= 60
fuzz: export FUZZ_FOLDER = $(abspath $(TARGET))/fuzz
fuzz: $(FUZZ_TOOLS)/.installed ## Fuzz each parser with libFuzzer for FUZZ_SECONDS; needs g++
	FUZZ_TOOLS='$(FUZZ_TOOLS)' RUSTC_WORKSPACE_WRAPPER='$(abspath e2e/tools/instrument.sh)' \
	    cargo test --locked --workspace --lib --bins --no-fail-fast -- --test-threads=1 --nocapture $(or $(ONLY),fuzz)

# Other targets mean other features, so a dev build would compile again what `make test` has.
PROGRAMS := $(if $(filter dev,$(PROFILE)),--all-targets,$(PRODUCT))
export GZIP_LEVEL := $(if $(filter dev,$(PROFILE)),1,6)

programs:
	cargo build --locked --workspace --profile $(PROFILE) $(PROGRAMS)

dist: programs ## Make an archive of the programs, charts and docs, for this machine's architecture
	image/dist.sh '$(DIST)' '$(TARGET)/$(PROFILE:dev=debug)'
	@echo "Made $(DIST)"

image: image-root ## Make the image as an OCI archive, without Docker or root; PROFILE=dev is quicker
	image/pack.sh '$(TARGET)/image/root' '$(IMAGE)' '$(VERSION)' tidegate --help
	@echo "Push it with: skopeo copy oci-archive:$(IMAGE) docker://REGISTRY/tidegate:$(VERSION)"

publish: $(RELEASE_TOOLS)/.installed ## Push the images in FOLDER and the charts to REGISTRY, and add SBOMs and checksums to FOLDER
	PATH='$(RELEASE_TOOLS)/bin':"$$PATH" image/publish.sh '$(VERSION)' '$(FOLDER)' '$(REGISTRY)'

advisories: $(LINT)/.installed ## Look for known vulnerabilities in the dependencies; needs the internet
	$(LINT)/bin/cargo-deny --locked check advisories

image-root: $(IMAGE_TOOLS)/.installed programs
	image/root.sh '$(TARGET)/image/root' '$(TARGET)/$(PROFILE:dev=debug)' '$(IMAGE_TOOLS)'

lint: $(LINT)/.installed lint-charts ## Check formatting, lints, types, licences, the charts, and that the generated files are current
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings
	$(LINT)/bin/cargo-deny --locked check licenses bans
	$(LINT)/bin/shellcheck --external-sources .ci/run e2e/tools/*.sh e2e/install/*.sh e2e/ui/*.sh image/*.sh
	PATH='$(LINT)/bin':"$$PATH" e2e/ui/lint.sh
	PATH='$(LINT)/bin':"$$PATH" actionlint .github/workflows/*.yaml
	$(LINT)/bin/ruff check --no-cache e2e/tools
	$(LINT)/bin/mypy --strict --cache-dir /dev/null e2e/tools
	cargo build --locked --workspace --all-targets
	$(BIN)/tidegate-generate --check

lint-charts: $(LAB_INSTALLED)
	e2e/install/charts.sh '$(VERSION)'

# Cargo joins the features of all the crates that it builds together, which hides one that a crate forgot to ask for.
lint-crates: ## Check that each crate builds alone
	set -e; for manifest in src/*/Cargo.toml Cargo.toml agent/Cargo.toml controller/Cargo.toml; do \
	    cargo check --locked --manifest-path $$manifest; \
	done

generate: build ## Generate the CRD chart, the schema of fleet.yaml and the references in the docs
	$(BIN)/tidegate-generate

$(LAB)/.installed: | $(COSIGN2)/.installed
	@e2e/tools/install.sh '$(LAB)' $(LAB_PACKAGES)
	@ln -s '$(COSIGN2)/bin/cosign' '$(LAB)/bin/cosign2'

$(COSIGN2)/.installed:
	@e2e/tools/install.sh '$(COSIGN2)' $(COSIGN2_PACKAGES)

$(CACHE)/debian/usr/bin/%:
	@e2e/tools/unpack.sh '$(CACHE)/debian' $*

$(IMAGE_TOOLS)/.installed:
	@e2e/tools/install.sh '$(IMAGE_TOOLS)' $(IMAGE_PACKAGES)

$(LINT)/.installed:
	@e2e/tools/install.sh '$(LINT)' $(LINT_PACKAGES)

$(RELEASE_TOOLS)/.installed:
	@e2e/tools/install.sh '$(RELEASE_TOOLS)' $(RELEASE_PACKAGES)

$(FUZZ_TOOLS)/.installed:
	@e2e/tools/install.sh '$(FUZZ_TOOLS)' $(FUZZ_PACKAGES)

$(KUBERNETES)%/.installed:
	@e2e/tools/install.sh '$(@D)' 'kubernetes-server=$*'
