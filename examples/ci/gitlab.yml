# `test` runs the project's code and has no secret. `sign` has the key and runs none of that
# code. Replace OWNER and COMMIT with where you keep pytest-verel. Make VEREL_RUNNER_ED25519_SEED a
# masked, protected variable whose environment scope is `signing`, so that only that job gets it.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

variables:
  GIT_DEPTH: "0"

default:
  image: python:3.12

stages: [approve, test]

# If a merge request brings a waiver or a looser policy, run this job, and then retry `test`.
# Protect the environment `approval` to choose who may. A new push needs a new approval.
approve:
  stage: approve
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: manual
      allow_failure: true
  environment:
    name: approval
    action: verify
  script:
    - pip install -e . "git+https://github.com/OWNER/pytest-verel@COMMIT"
    - verel check --stage pre-merge --approve
    - echo APPROVAL=--approve > approval.env
  artifacts:
    reports:
      dotenv: approval.env

test:
  script:
    - pip install -e . "git+https://github.com/OWNER/pytest-verel@COMMIT"
    - verel check --stage pre-merge $APPROVAL -- --junitxml=junit.xml
  artifacts:
    when: always
    paths: [.verel/]
    reports:
      codequality: .verel/gl-code-quality.json
      junit: junit.xml

sign:
  needs: [test]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  environment:
    name: signing
    action: access
  script:
    - pip install "git+https://github.com/OWNER/pytest-verel@COMMIT"
    - verel attest --stage pre-merge
  artifacts:
    paths: [.verel/]
