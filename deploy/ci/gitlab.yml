# Plans a merge request's Crossplane manifests, and keeps one comment up to date with the result. Extend this job, in an
# image that has revroll, bash, curl and jq. It needs REVROLL_PATHS, and REVROLL_GITLAB_TOKEN with the scope `api`.
.revroll-plan:
  variables:
    # The files and folders of manifests, and more arguments for `revroll plan`: one to a line.
    REVROLL_PATHS: ""
    REVROLL_ARGUMENTS: ""
  # A template can print whatever it is given, so a stranger's is never rendered.
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  resource_group: revroll-$CI_JOB_NAME_SLUG-$CI_MERGE_REQUEST_IID
  script:
    - |
      set -euo pipefail
      if [ "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID" != "$CI_MERGE_REQUEST_PROJECT_ID" ]; then
        echo "revroll: a merge request from a fork is not planned; push its branch to this project" >&2
        exit 1
      fi
      work=$(mktemp -d)
      trap 'rm -rf "$work"' EXIT
      arguments=()
      while IFS= read -r line; do [ -z "$line" ] || arguments+=("--filename=$line"); done <<<"$REVROLL_PATHS"
      while IFS= read -r line; do [ -z "$line" ] || arguments+=("$line"); done <<<"$REVROLL_ARGUMENTS"
      status=0
      revroll plan "${arguments[@]}" -o markdown >"$work/plan" || status=$?
      # An earlier Pass must not be left standing.
      if [ "$status" != 0 ] && [ "$status" != 3 ]; then
        echo "# Error: there is no Crossplane plan. The job's log says why." >"$work/plan"
      fi

      marker="<!-- revroll $CI_JOB_NAME_SLUG -->"
      jq -n --arg marker "$marker" --arg commit "$CI_COMMIT_SHA" --rawfile plan "$work/plan" \
        '{body: "\($marker)\n\($plan)\nPlanned at \($commit)."}' >"$work/comment"
      printf 'PRIVATE-TOKEN: %s\nContent-Type: application/json\n' "$REVROLL_GITLAB_TOKEN" >"$work/headers"
      call() { curl --silent --show-error --fail --header "@$work/headers" "${@:2}" "$CI_API_V4_URL/$1"; }

      notes=projects/$CI_MERGE_REQUEST_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes
      author=$(call user | jq .id)
      own=
      for ((page = 1; ; page++)); do
        call "$notes?per_page=100&page=$page" >"$work/page"
        own=$(jq -r --arg marker "$marker" --argjson author "$author" \
          'first(.[] | select(.author.id == $author and (.body | startswith($marker))) | .id)' "$work/page")
        if [ -n "$own" ] || [ "$(jq length "$work/page")" -lt 100 ]; then break; fi
      done
      if [ -n "$own" ]; then
        call "$notes/$own" --request PUT --data-binary "@$work/comment" --output /dev/null
      else
        call "$notes" --data-binary "@$work/comment" --output /dev/null
      fi
      exit "$status"
