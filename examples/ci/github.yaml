# For .github/workflows/tidegate.yaml. It shows the plan on each pull request, and waits for the rollout after a merge.
#
# Set the variable TIDEGATE_ARCHIVE to the URL of the archive from `make dist`, and the secret HUB_KUBECONFIG to a kubeconfig
# with the role tidegate-viewer. The runner needs a way to the hub.
name: Tidegate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  TIDEGATE_ARCHIVE: ${{ vars.TIDEGATE_ARCHIVE }}
  # The GitRepo on the hub.
  NAMESPACE: fleet-default
  GITREPO: shop

defaults:
  run:
    shell: bash

jobs:
  plan:
    # A fork gets no secret.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      pull-requests: write
    concurrency:
      group: tidegate-plan-${{ github.event.number }}
      cancel-in-progress: true
    steps:
      # This is the merge of the pull request into its base, so the first parent is that base.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: azure/setup-helm@v4
      - name: Install Tidegate
        run: |
          curl --fail --silent --show-error --location "$TIDEGATE_ARCHIVE" | tar -xz -C "$RUNNER_TEMP" --strip-components=1
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Plan
        env:
          HUB_KUBECONFIG: ${{ secrets.HUB_KUBECONFIG }}
        run: |
          printenv HUB_KUBECONFIG > "$RUNNER_TEMP/hub"
          # It exits with 2 if there are changes.
          tidegate --kubeconfig "$RUNNER_TEMP/hub" -n "$NAMESPACE" plan --gitrepo "$GITREPO" --base HEAD^1 -o markdown > "$RUNNER_TEMP/plan.md" || test $? = 2
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: |
          if test -s "$RUNNER_TEMP/plan.md"; then
            gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/plan.md" --edit-last --create-if-none
          fi

  wait:
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Tidegate
        run: |
          curl --fail --silent --show-error --location "$TIDEGATE_ARCHIVE" | tar -xz -C "$RUNNER_TEMP" --strip-components=1
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Wait for the rollout
        env:
          HUB_KUBECONFIG: ${{ secrets.HUB_KUBECONFIG }}
        run: |
          printenv HUB_KUBECONFIG > "$RUNNER_TEMP/hub"
          # With stages, add --stage and the last one that needs no approval.
          tidegate --kubeconfig "$RUNNER_TEMP/hub" -n "$NAMESPACE" wait "$GITREPO" --commit "$GITHUB_SHA" --timeout 30m
