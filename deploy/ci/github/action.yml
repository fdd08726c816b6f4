name: revroll plan
description: Plans a pull request's Crossplane manifests, and keeps one comment up to date with the result.
inputs:
  paths:
    description: The files and folders of manifests, one to a line.
    required: true
  arguments:
    description: More arguments for `revroll plan`, one to a line, such as --candidate-function=NAME=ADDRESS.
    default: ""
  name:
    description: Tells this plan's comment from others on the same pull request, such as another cluster's.
    default: plan
  token:
    description: Needs `pull-requests` write.
    default: ${{ github.token }}
  author:
    description: The login that the token comments as.
    default: github-actions[bot]
runs:
  using: composite
  steps:
    - shell: bash
      run: '"$GITHUB_ACTION_PATH/plan.sh"'
      env:
        PLAN_PATHS: ${{ inputs.paths }}
        PLAN_ARGUMENTS: ${{ inputs.arguments }}
        PLAN_NAME: ${{ inputs.name }}
        PLAN_TOKEN: ${{ inputs.token }}
        PLAN_AUTHOR: ${{ inputs.author }}
