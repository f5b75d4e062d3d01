terms:
  - role|access.role
  - member|members
  - condition.expression
  - /project|/folder|/org_id|/bucket|/service_account_id
  - /network|/target_tags|/target_service_accounts

places:
  bindings: &bindings
    google_\w+_iam_(member|binding): ""
    google_\w+_iam_policy: policy_data.bindings
  wide: &wide
    google_(project|folder|organization)_iam_(member|binding): ""
    google_(project|folder|organization)_iam_policy: policy_data.bindings

rules:
  - id: gcp-public-principal
    message: grants a role to everybody
    at: {<<: *bindings, google_storage_\w+_access_control: "", google_bigquery_dataset: access}
    when: {member|members|entity|special_group|iam_member: allUsers|allAuthenticatedUsers}
    fails: {google_storage_bucket_iam_binding: {members: [allUsers]}}
    passes: {google_storage_bucket_iam_binding: {members: ["group:web@example.com"]}}

  - id: gcp-admin-grant
    message: grants an owner's, an editor's or an IAM administrator's role
    at: *bindings
    when:
      role: 'roles/(owner|editor|admin|writer|iam\.(security|role|organizationRole)Admin|resourcemanager\.(projectIam|folderIam|folder|organization)Admin)'
    fails: {google_project_iam_policy: {policy_data: {bindings: [{role: roles/owner}]}}}
    passes: {google_project_iam_policy: {policy_data: {bindings: [{role: roles/viewer}]}}}

  - id: gcp-service-admin
    message: grants all of a service, throughout
    at: *wide
    when: {role: 'roles/(?!secretmanager)\w+\.admin', condition: {none: .+}}
    fails: {google_project_iam_member: {role: roles/container.admin}}
    passes: {google_storage_bucket_iam_member: {role: roles/storage.admin}}

  - id: gcp-privilege-escalation
    message: lets its holder act as every service account
    at: *wide
    when: {role: 'roles/iam\.serviceAccount(User|TokenCreator|KeyAdmin|Admin)'}
    fails: {google_project_iam_member: {role: roles/iam.serviceAccountUser}}
    passes: {google_service_account_iam_member: {role: roles/iam.serviceAccountUser}}

  - id: gcp-escalating-role
    message: has a wildcard, or a permission by which its holder can gain more rights
    at: {google_\w+_iam_custom_role: ""}
    when:
      permissions: '.*\*.*|.*\.setIamPolicy|iam\.(roles\.update|serviceAccountKeys\.create|serviceAccounts\.(actAs|getAccessToken|implicitDelegation|sign\w+))'
    fails: {google_project_iam_custom_role: {permissions: [resourcemanager.projects.setIamPolicy]}}
    passes: {google_project_iam_custom_role: {permissions: [resourcemanager.projects.getIamPolicy]}}

  - id: gcp-secret-access
    message: can read every secret
    at: *wide
    when: {role: 'roles/secretmanager\.(secretAccessor|admin)', condition: {none: .+}}
    fails: {google_project_iam_member: {role: roles/secretmanager.secretAccessor}}
    passes: {google_secret_manager_secret_iam_member: {role: roles/secretmanager.secretAccessor}}

  - id: gcp-open-ingress
    message: lets the whole internet in, beyond ports 80 and 443
    at: {google_compute_firewall: allow}
    when: {/source_ranges: '.*/[01]', /direction: {none: EGRESS}, /disabled: {none: "true"}}
    unless: [{ports: {all: 80|443}}, {protocol: icmp}]
    fails: {google_compute_firewall: {source_ranges: [0.0.0.0/0], allow: [{protocol: tcp, ports: []}]}}
    passes: {google_compute_firewall: {source_ranges: [0.0.0.0/0], allow: [{protocol: tcp, ports: ["443"]}]}}

  - id: gcp-open-database
    message: lets the whole internet in
    at: {google_sql_database_instance: settings.ip_configuration.authorized_networks}
    when: {value: '.*/[01]'}
    fails: {google_sql_database_instance: {settings: [{ip_configuration: [{authorized_networks: [{value: 0.0.0.0/0}]}]}]}}
    passes: {google_sql_database_instance: {settings: [{ip_configuration: [{authorized_networks: [{value: 10.0.0.0/8}]}]}]}}
