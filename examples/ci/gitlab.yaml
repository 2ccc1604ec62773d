# For .gitlab-ci.yml. It shows the plan on each merge request, and waits for the rollout after a merge.
#
# Set these variables of the project. The runner needs a way to the hub.
#   TIDEGATE_ARCHIVE  the URL of the archive from `make dist`
#   HUB_KUBECONFIG    of the type File: a kubeconfig with the role tidegate-viewer
#   COMMENT_TOKEN     masked: a project access token with the role Reporter and the scope api
variables:
  # The GitRepo on the hub.
  NAMESPACE: fleet-default
  GITREPO: shop

.tidegate:
  # To plan charts and kustomizations, use an image that has helm and kustomize too.
  image: buildpack-deps:trixie-scm
  before_script:
    - curl --fail --silent --show-error --location "$TIDEGATE_ARCHIVE" | tar -xz -C /usr/local --strip-components=1

tidegate-plan:
  extends: .tidegate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  script:
    - |
      status=0
      tidegate --kubeconfig "$HUB_KUBECONFIG" -n "$NAMESPACE" plan --gitrepo "$GITREPO" --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" -o markdown > /tmp/plan.md || status=$?
      if test -s /tmp/plan.md; then
        curl --fail --silent --show-error --output /dev/null --header "PRIVATE-TOKEN: $COMMENT_TOKEN" --data-urlencode body@/tmp/plan.md \
          "$CI_API_V4_URL/projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi
      # It exits with 2 if there are changes.
      test "$status" = 0 || test "$status" = 2

tidegate-wait:
  extends: .tidegate
  rules:
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  timeout: 40m
  script:
    # With stages, add --stage and the last one that needs no approval.
    - tidegate --kubeconfig "$HUB_KUBECONFIG" -n "$NAMESPACE" wait "$GITREPO" --commit "$CI_COMMIT_SHA" --timeout 30m
