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

  - id: gcp-open-database
    message: lets the whole internet in
    at: {google_alloydb_instance: network_config.authorized_external_networks}
    when: {cidr_range: '.*/[01]'}
    fails: {google_alloydb_instance: {network_config: [{authorized_external_networks: [{cidr_range: 0.0.0.0/0}]}]}}
    passes: {google_alloydb_instance: {network_config: [{authorized_external_networks: [{cidr_range: 10.0.0.0/8}]}]}}

  # Cloud SQL has such an address by default, and lets nobody in until a network is authorized.
  - id: gcp-public-database
    message: was private, and gets an address on the internet
    at: {google_sql_database_instance|google_alloydb_instance: ""}
    was: {settings.ip_configuration.ipv4_enabled|network_config.enable_public_ip: "false"}
    when: {settings.ip_configuration.ipv4_enabled|network_config.enable_public_ip: "true"}
    fails: {google_sql_database_instance: {settings: [{ip_configuration: [{ipv4_enabled: true}]}]}}
    passes: {google_sql_database_instance: {settings: [{ip_configuration: [{ipv4_enabled: false}]}]}}

  - id: gcp-public-principal
    message: grants a role to everybody
    at: {google_bigquery_dataset_access: ""}
    when: {special_group|iam_member: allUsers|allAuthenticatedUsers}
    fails: {google_bigquery_dataset_access: {special_group: allAuthenticatedUsers}}
    passes: {google_bigquery_dataset_access: {special_group: projectReaders}}

  - id: gcp-public-acl
    message: is public by its ACL
    at: {google_storage_(bucket|object|default_object)_acl: ""}
    when: {predefined_acl|default_acl|role_entity: 'public.*|authenticated-?Read|\w+:all(Authenticated)?Users'}
    fails: {google_storage_bucket_acl: {role_entity: ["READER:allUsers"]}}
    passes: {google_storage_bucket_acl: {predefined_acl: private}}

  - id: gcp-public-access-block
    message: no longer prevents public access
    at: {google_storage_bucket: ""}
    was: {public_access_prevention: enforced}
    when: {public_access_prevention: {none: enforced}}
    fails: {google_storage_bucket: {public_access_prevention: inherited}}
    passes: {google_storage_bucket: {public_access_prevention: enforced}}

  - id: gcp-public-access-block
    message: turns off a constraint that keeps data from being made public
    at: &policies {'google_org_policy_policy|google_(project_|folder_)?organization_policy': ""}
    when:
      name|constraint: &constraints '(.*/)?(storage\.publicAccessPrevention|sql\.restrict(PublicIp|AuthorizedNetworks))'
      spec.rules.enforce|boolean_policy.enforced: {none: "true"}
      spec.inherit_from_parent: {none: "true"}
    fails: {google_org_policy_policy: {name: projects/a/policies/sql.restrictPublicIp, spec: [{rules: [{enforce: "FALSE"}]}]}}
    passes: {google_org_policy_policy: {name: projects/a/policies/sql.restrictPublicIp, spec: [{rules: [{enforce: "TRUE"}]}]}}

removals:
  - id: gcp-public-access-block
    message: keeps data from being made public
    at: *policies
    when: {name|constraint: *constraints, spec.rules.enforce|boolean_policy.enforced: "true"}
    fails: {google_project_organization_policy: {constraint: storage.publicAccessPrevention, boolean_policy: [{enforced: true}]}}
    passes: {google_project_organization_policy: {constraint: compute.requireOsLogin, boolean_policy: [{enforced: true}]}}
