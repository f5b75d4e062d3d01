terms:
  - principal_id
  - scope|/assignable_scopes
  - actions|data_actions
  - not_actions|not_data_actions|condition
  - protocol|destination_address_prefix|destination_address_prefixes

places:
  assignments: &assignments
    azurerm_(pim_\w+_)?role_assignment: ""

rules:
  - id: azure-admin-grant
    message: assigns Owner, Contributor or the right to assign roles
    at: *assignments
    when:
      role_definition_name|role_definition_id: >-
        Owner|Contributor|(User Access|Role Based Access Control) Administrator|.*(8e3af657-a8ff-443c-a75c-2fe8c4bcb635|b24988ac-6180-42a0-ab88-20f7382dd24c|18d7d88d-d35e-4fb5-a5c3-7773c20a72d9|f58310d9-a9f6-439a-9e8d-f62e7b41a168)
    fails: {azurerm_role_assignment: {role_definition_name: Owner}}
    passes: {azurerm_role_assignment: {role_definition_name: Reader}}

  - id: azure-wildcard-action
    message: allows every action, or all of a provider's
    at: {azurerm_role_definition: permissions}
    when: {actions|data_actions: '\*(/(write|delete|action))?|[^/]+/\*'}
    fails: {azurerm_role_definition: {permissions: [{actions: ["*"], not_actions: [Microsoft.Sql/*]}]}}
    passes: {azurerm_role_definition: {permissions: [{actions: ["*/read"]}]}}

  - id: azure-privilege-escalation
    message: allows an action by which its holder can gain more rights
    at: {azurerm_role_definition: permissions}
    when:
      actions:
        grants:
          - Microsoft.Authorization/roleAssignments/write
          - Microsoft.Authorization/roleDefinitions/write
          - Microsoft.Authorization/elevateAccess/action
    fails: {azurerm_role_definition: {permissions: [{actions: [Microsoft.Authorization/*/write]}]}}
    passes: {azurerm_role_definition: {permissions: [{actions: [Microsoft.Authorization/*/read]}]}}

  - id: azure-secret-access
    message: can read the secrets of every vault
    at: *assignments
    when:
      role_definition_name: Key Vault (Administrator|Secrets (Officer|User))
      scope: /subscriptions/[^/]+(/resourceGroups/[^/]+)?/?|/providers/Microsoft.Management/.*|/
    fails: {azurerm_role_assignment: {role_definition_name: Key Vault Secrets User, scope: /subscriptions/1}}
    passes:
      azurerm_role_assignment:
        role_definition_name: Key Vault Secrets User
        scope: /subscriptions/1/resourceGroups/a/providers/Microsoft.KeyVault/vaults/a

  - id: azure-public-principal
    message: can be read by anybody
    at: {azurerm_storage_container: ""}
    when: {container_access_type: blob|container}
    fails: {azurerm_storage_container: {container_access_type: blob}}
    passes: {azurerm_storage_container: {container_access_type: private}}

  - id: azure-open-ingress
    message: lets the whole internet in, beyond ports 80 and 443
    at: {azurerm_network_security_group: security_rule, azurerm_network_security_rule: ""}
    when:
      direction: Inbound
      access: Allow
      source_address_prefix|source_address_prefixes: '\*|Internet|Any|0\.0\.0\.0|.*/[01]'
    unless: [{destination_port_range|destination_port_ranges: {all: 80|443}}, {protocol: Icmp}]
    fails:
      azurerm_network_security_rule: {direction: Inbound, access: Allow, source_address_prefix: "*", destination_port_range: "22"}
    passes:
      azurerm_network_security_rule: {direction: Inbound, access: Deny, source_address_prefix: "*", destination_port_range: "22"}

  - id: azure-open-database
    message: lets the whole internet in
    at: {'azurerm_((ms|my|postgre)?sql|mariadb|cosmosdb|synapse|mongo)_\w*firewall_rule': ""}
    when: {start_ip_address: '0\.0\.0\.[01]', end_ip_address: '(2\d\d|1[2-9]\d)\..*'}
    fails: {azurerm_mssql_firewall_rule: {start_ip_address: 0.0.0.0, end_ip_address: 255.255.255.255}}
    passes: {azurerm_mssql_firewall_rule: {start_ip_address: 10.0.0.1, end_ip_address: 10.0.0.9}}

  - id: azure-open-database
    message: lets the whole internet in
    at: {azurerm_redis_firewall_rule: ""}
    when: {start_ip: '0\.0\.0\.[01]', end_ip: '(2\d\d|1[2-9]\d)\..*'}
    fails: {azurerm_redis_firewall_rule: {start_ip: 0.0.0.0, end_ip: 255.255.255.255}}
    passes: {azurerm_redis_firewall_rule: {start_ip: 10.0.0.1, end_ip: 10.0.0.9}}

  - id: azure-open-database
    message: lets the whole internet in
    at: {azurerm_cosmosdb_account: ""}
    when: {ip_range_filter: '.*/[01](,.*)?'}
    fails: {azurerm_cosmosdb_account: {ip_range_filter: [0.0.0.0/0]}}
    passes: {azurerm_cosmosdb_account: {ip_range_filter: [10.0.0.0/16]}}

  - id: azure-public-database
    message: can be reached from the internet
    at:
      azurerm_((ms|my|postgre)sql|mariadb)_(flexible_)?server|azurerm_mssql_managed_instance: ""
      azurerm_(cosmosdb_account|redis_cache|synapse_workspace|kusto_cluster): ""
    when: {public_network_access_enabled|public_data_endpoint_enabled: "true"}
    fails: {azurerm_postgresql_flexible_server: {public_network_access_enabled: true}}
    passes: {azurerm_mssql_server: {public_network_access_enabled: false}}

  - id: azure-public-database
    message: was private, and gets an address on the internet
    at: {azurerm_mysql_flexible_server|azurerm_mongo_cluster: ""}
    was: {public_network_access: Disabled}
    when: {public_network_access: Enabled}
    fails: {azurerm_mysql_flexible_server: {public_network_access: Enabled}}
    passes: {azurerm_mysql_flexible_server: {public_network_access: Disabled}}

  - id: azure-public-access-block
    message: lets its containers be made public
    at: {azurerm_storage_account: ""}
    when: {allow_nested_items_to_be_public|allow_blob_public_access: "true"}
    fails: {azurerm_storage_account: {allow_nested_items_to_be_public: true}}
    passes: {azurerm_storage_account: {allow_nested_items_to_be_public: false}}

  - id: azure-public-access-block
    message: was closed to the internet, and is opened
    at: {'azurerm_storage_account(_network_rules)?': ""}
    was: {public_network_access_enabled|network_rules.default_action|default_action: false|Deny}
    when: {public_network_access_enabled|network_rules.default_action|default_action: {none: false|Deny}}
    fails: {azurerm_storage_account: {network_rules: [{default_action: Allow}]}}
    passes: {azurerm_storage_account: {public_network_access_enabled: true, network_rules: [{default_action: Deny}]}}

removals:
  - id: azure-public-access-block
    message: keeps the internet out
    at: {azurerm_storage_account_network_rules: ""}
    when: {default_action: Deny}
    fails: {azurerm_storage_account_network_rules: {default_action: Deny}}
    passes: {azurerm_storage_account_network_rules: {default_action: Allow}}
