terms:
  - verbs
  - resources|nonResourceURLs|non_resource_urls
  - apiGroups|api_groups
  - resourceNames|resource_names
  - subjects.=|subject.=
  - roleRef.name|role_ref.name
  - /metadata.namespace
  - selector.=|/spec.podSelector.matchLabels.=

places:
  roles: &roles
    (Cluster)?Role: rules
    kubernetes_(cluster_)?role(_v1)?: rule
  bindings: &bindings
    (Cluster)?RoleBinding|kubernetes_(cluster_)?role_binding(_v1)?: ""

rules:
  - id: k8s-wildcard-rbac
    message: has a wildcard for its verbs, resources or API groups
    at: *roles
    when: {verbs|resources|apiGroups|api_groups: '\*'}
    fails: {Role: {rules: [{apiGroups: [""], resources: [pods], verbs: ["*"]}]}}
    passes: {Role: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}}

  - id: k8s-secret-access
    message: can read every secret
    at: *roles
    when: {resources: secrets, verbs: 'get|list|watch|\*', resourceNames|resource_names: {none: .+}}
    fails: {ClusterRole: {rules: [{resources: [secrets], verbs: [list]}]}}
    passes: {ClusterRole: {rules: [{resources: [secrets], verbs: [get], resourceNames: [tls]}]}}

  - id: k8s-privilege-escalation
    message: may escalate, bind or impersonate
    at: *roles
    when: {verbs: escalate|bind|impersonate}
    fails: {kubernetes_role_v1: {rule: [{verbs: [impersonate]}]}}
    passes: {kubernetes_role_v1: {rule: [{verbs: [get]}]}}

  - id: k8s-escalating-resource
    message: may change bindings, make tokens or run commands in pods
    at: *roles
    when:
      resources: (cluster)?rolebindings|serviceaccounts/token|pods/(exec|attach)|nodes/proxy
      verbs: 'create|update|patch|\*'
    fails: {Role: {rules: [{resources: [pods/exec], verbs: [create]}]}}
    passes: {Role: {rules: [{resources: [rolebindings], verbs: [list]}]}}

  - id: k8s-admin-grant
    message: makes its subjects administrators
    at: *bindings
    when: {roleRef.name|role_ref.name: cluster-admin}
    fails: {RoleBinding: {roleRef: {name: cluster-admin}}}
    passes: {RoleBinding: {roleRef: {name: view}}}

  - id: k8s-admin-everywhere
    message: lets its subjects change every namespace
    at: {'ClusterRoleBinding|kubernetes_cluster_role_binding(_v1)?': ""}
    when: {roleRef.name|role_ref.name: admin|edit}
    fails: {ClusterRoleBinding: {roleRef: {name: edit}}}
    passes: {RoleBinding: {roleRef: {name: edit}}}

  - id: k8s-public-principal
    message: grants a role to everybody
    at: *bindings
    when: {subjects.name|subject.name: "system:(anonymous|(un)?authenticated|serviceaccounts)"}
    fails: {ClusterRoleBinding: {subjects: [{kind: Group, name: "system:unauthenticated"}]}}
    passes: {ClusterRoleBinding: {subjects: [{kind: Group, name: "system:serviceaccounts:shop"}]}}

  - id: k8s-open-ingress
    message: lets the whole internet in, beyond ports 80 and 443
    at: {'Service|kubernetes_service(_v1)?': spec}
    when: {type: LoadBalancer}
    unless:
      - {ports.port|port.port: {all: 80|443}}
      - {loadBalancerSourceRanges|load_balancer_source_ranges: {all: '(?!.*/[01]$).*'}}
      - {/metadata.annotations.=: '.*-internal=(true|0\.0\.0\.0/0)|.*/(aws-)?load-balancer-(type|scheme)=internal'}
    fails: {Service: {spec: {type: LoadBalancer, ports: [{port: 5432}]}}}
    passes: {Service: {spec: {type: LoadBalancer, ports: [{port: 5432}], loadBalancerSourceRanges: [10.0.0.0/8]}}}

  - id: k8s-open-policy
    message: lets everything in, beyond ports 80 and 443
    at: {NetworkPolicy: spec.ingress}
    when: {}
    unless:
      - {ports.port: {all: 80|443}}
      - {from: .+, from.ipBlock.cidr: {none: '.*/[01]'}}
    fails: {NetworkPolicy: {spec: {ingress: [{}]}}}
    passes: {NetworkPolicy: {spec: {ingress: [{from: [{podSelector: {}}]}]}}}
