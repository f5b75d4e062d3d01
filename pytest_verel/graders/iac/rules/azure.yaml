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
    at: {'azurerm_(ms|my|postgre)?sql_\w*firewall_rule': ""}
    when: {start_ip_address: '0\.0\.0\.[01]', end_ip_address: '(2\d\d|1[2-9]\d)\..*'}
    fails: {azurerm_mssql_firewall_rule: {start_ip_address: 0.0.0.0, end_ip_address: 255.255.255.255}}
    passes: {azurerm_mssql_firewall_rule: {start_ip_address: 10.0.0.1, end_ip_address: 10.0.0.9}}
