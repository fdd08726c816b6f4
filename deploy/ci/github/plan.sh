#!/usr/bin/env bash
# Plans a pull request and keeps one comment up to date. It ends with the plan's exit status.
set -euo pipefail

event() { jq -r "$1 // empty" "$GITHUB_EVENT_PATH"; }

number=$(event .pull_request.number)
if [ -z "$number" ]; then
  echo "revroll: this action needs a pull_request event" >&2
  exit 2
fi
# A template can print whatever it is given, so a stranger's is never rendered.
if [ "$(event .pull_request.head.repo.full_name)" != "$GITHUB_REPOSITORY" ]; then
  echo "revroll: a pull request from a fork is not planned; push its branch to this repository" >&2
  exit 1
fi

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
arguments=()
while IFS= read -r line; do [ -z "$line" ] || arguments+=("--filename=$line"); done <<<"$PLAN_PATHS"
while IFS= read -r line; do [ -z "$line" ] || arguments+=("$line"); done <<<"$PLAN_ARGUMENTS"
status=0
revroll plan "${arguments[@]}" -o markdown >"$work/plan" || status=$?
# An earlier Pass must not be left standing.
if [ "$status" != 0 ] && [ "$status" != 3 ]; then
  echo "# Error: there is no Crossplane plan. The job's log says why." >"$work/plan"
fi

marker="<!-- revroll $PLAN_NAME -->"
jq -n --arg marker "$marker" --arg commit "$(event .pull_request.head.sha)" --rawfile plan "$work/plan" \
  '{body: "\($marker)\n\($plan)\nPlanned at \($commit)."}' >"$work/comment"
printf 'Authorization: Bearer %s\nContent-Type: application/json\n' "$PLAN_TOKEN" >"$work/headers"
call() { curl --silent --show-error --fail --header "@$work/headers" "${@:2}" "$GITHUB_API_URL/repos/$GITHUB_REPOSITORY/$1"; }

own=
for ((page = 1; ; page++)); do
  call "issues/$number/comments?per_page=100&page=$page" >"$work/page"
  own=$(jq -r --arg marker "$marker" --arg author "$PLAN_AUTHOR" \
    'first(.[] | select(.user.login == $author and (.body | startswith($marker))) | .id)' "$work/page")
  if [ -n "$own" ] || [ "$(jq length "$work/page")" -lt 100 ]; then break; fi
done
if [ -n "$own" ]; then
  call "issues/comments/$own" --request PATCH --data-binary "@$work/comment" --output /dev/null
else
  call "issues/$number/comments" --data-binary "@$work/comment" --output /dev/null
fi
exit "$status"
