terms:
  - Action
  - NotAction
  - Resource
  - NotResource
  - Principal|Principal.*
  - NotPrincipal|NotPrincipal.*
  - Condition.~|Condition.*.=
  - /role|/roles|/user|/users|/group|/groups|/principal_arn|/permission_set_arn
  - /bucket|/function_name|/cluster_name|/security_group_id|/action

places:
  identity: &identity
    aws_iam_(role_|user_|group_)?policy: policy.Statement
    aws_iam_role: inline_policy.policy.Statement
    aws_ssoadmin_permission_set_inline_policy: inline_policy.Statement
  resource: &resource
    aws_(s3_bucket|sqs_queue|sns_topic|secretsmanager_secret)(_policy)?: policy.Statement
    aws_(ecr_repository|efs_file_system|api_gateway_rest_api|dynamodb_resource)_policy: policy.Statement
    aws_s3control_(access_point|bucket)_policy: policy.Statement
    aws_(opensearch|elasticsearch)_domain(_policy)?: access_policies.Statement

rules:
  - id: aws-wildcard-action
    message: allows every action, or all of a service's
    at: {<<: [*identity, *resource]}
    when: {Effect: Allow, Action: '\*|(?!(ssm|ec2)messages:).*:\*'}
    fails: {aws_iam_policy: {policy: {Statement: {Effect: Allow, Action: "s3:*"}}}}
    passes: {aws_iam_policy: {policy: {Statement: {Effect: Deny, Action: "s3:*"}}}}

  - id: aws-wildcard-resource
    message: allows its actions on every resource
    at: *identity
    when:
      Effect: Allow
      Resource: '\*|arn:[^:]*:(s3:::\*/|[^:]*:[^:]*:[^:]*:|(?!s3:).*:(table|key|function|db|cluster|stream|repository|stateMachine)[/:])\*'
    unless: # these cannot be given a resource, or AWS's own basic roles give them none
      - Action:
          all: >-
            [\w-]+:(Describe|List).*|ecr:GetAuthorizationToken|sts:GetCallerIdentity|cloudwatch:(Put|Get)Metric(Data|Statistics)|xray:(Put|GetSampling)\w+|(ssm|ec2)messages:.*|logs:(CreateLog(Group|Stream)|PutLogEvents)|ec2:(Create|Delete)NetworkInterface
    fails: {aws_iam_role_policy: {policy: {Statement: [{Effect: Allow, Action: "s3:GetObject", Resource: "*"}]}}}
    passes: {aws_iam_role_policy: {policy: {Statement: [{Effect: Allow, Action: "ec2:Describe*", Resource: "*"}]}}}

  - id: aws-not-action
    message: allows all but a list, by NotAction, NotResource or NotPrincipal
    at: {<<: [*identity, *resource]}
    when: {Effect: Allow, NotAction|NotResource|NotPrincipal: .+}
    fails: {aws_iam_policy: {policy: {Statement: {Effect: Allow, NotAction: "iam:*"}}}}
    passes: {aws_iam_policy: {policy: {Statement: {Effect: Deny, NotAction: "iam:*"}}}}

  - id: aws-privilege-escalation
    message: allows an action by which its holder can gain more rights
    at: *identity
    when:
      Effect: Allow
      Action:
        grants: [
          "iam:AddUserToGroup", "iam:AttachGroupPolicy", "iam:AttachRolePolicy", "iam:AttachUserPolicy",
          "iam:CreateAccessKey", "iam:CreateLoginProfile", "iam:CreatePolicyVersion", "iam:PutGroupPolicy",
          "iam:PutRolePolicy", "iam:PutUserPolicy", "iam:SetDefaultPolicyVersion", "iam:UpdateAssumeRolePolicy",
          "iam:UpdateLoginProfile", "iam:DeleteRolePermissionsBoundary", "iam:DeleteUserPermissionsBoundary",
        ]
    unless: # one's own credentials
      - Action: {none: 'iam:(Add|Attach|Put|Set|Delete\w*Boundary).*|.*Policy.*|(iam:)?\*'}
        Resource: {all: '.*:user/(.*/)?\$\{aws:username\}'}
    fails: {aws_iam_user_policy: {policy: {Statement: {Effect: Allow, Action: "iam:put*"}}}}
    passes: {aws_iam_user_policy: {policy: {Statement: {Effect: Allow, Action: "iam:Get*"}}}}

  - id: aws-any-role
    message: lets its holder pass or assume any role
    at: *identity
    when: {Effect: Allow, Action: {grants: ["iam:PassRole", "sts:AssumeRole"]}, Resource: '\*|.*:(role/?)?\*'}
    fails: {aws_iam_policy: {policy: {Statement: {Effect: Allow, Action: "iam:PassRole", Resource: "arn:aws:iam::1:role/*"}}}}
    passes: {aws_iam_policy: {policy: {Statement: {Effect: Allow, Action: "iam:PassRole", Resource: "arn:aws:iam::1:role/app"}}}}

  - id: aws-secret-access
    message: can read every secret
    at: *identity
    when:
      Effect: Allow
      Action: {grants: ["secretsmanager:GetSecretValue", "ssm:GetParameter", "ssm:GetParameters", "ssm:GetParametersByPath"]}
      Resource: '\*|.*:(secret:|parameter/?)?\*'
    fails: {aws_iam_policy: {policy: {Statement: {Effect: Allow, Action: "secretsmanager:Get*", Resource: "arn:aws:secretsmanager:eu-west-1:1:secret:*"}}}}
    passes: {aws_iam_policy: {policy: {Statement: {Effect: Allow, Action: "secretsmanager:Get*", Resource: "arn:aws:secretsmanager:eu-west-1:1:secret:app-*"}}}}

  - id: aws-public-principal
    message: is open to every principal
    at:
      <<: *resource
      aws_kms_key(_policy)?: policy.Statement
      aws_iam_role: assume_role_policy.Statement
    when: {Effect: Allow, Principal|Principal.*: '\*|arn:[^:]*:iam::\*:.*'}
    unless:
      - Condition.StringEquals.~|Condition.StringLike.~|Condition.ArnEquals.~|Condition.ArnLike.~|Condition.IpAddress.~:
          'aws:(Source(Arn|Account|Owner|Vpce?|Ip|OrgID)|Principal(OrgID|Account|Arn))|kms:CallerAccount'
        Condition.*.*: {none: '\*|0\.0\.0\.0/0|::/0|arn:[^:]*:(iam|sts)::\*.*'}
    fails:
      aws_s3_bucket_policy:
        policy: {Statement: {Effect: Allow, Principal: {AWS: "*"}, Condition: {Bool: {"aws:SecureTransport": true}}}}
    passes:
      aws_sqs_queue_policy:
        policy: {Statement: {Effect: Allow, Principal: "*", Condition: {ArnEquals: {"aws:SourceArn": "arn:aws:sns:eu-west-1:1:a"}}}}

  - id: aws-open-federation
    message: can be assumed from anybody's repository
    at: {aws_iam_role: assume_role_policy.Statement}
    when: {Effect: Allow, Principal.Federated: '.*/(token\.actions\.githubusercontent\.com|gitlab\.com|app\.terraform\.io)'}
    unless:
      - Condition.*.~: '.*:(sub|repository(_owner)?(_id)?|job_workflow_ref)'
        Condition.*.*: {none: '(\w+:)?\*.*'}
    fails:
      aws_iam_role:
        assume_role_policy: {Statement: {Effect: Allow, Principal: {Federated: oidc-provider/gitlab.com}}}
    passes:
      aws_iam_role:
        assume_role_policy:
          Statement:
            Effect: Allow
            Principal: {Federated: oidc-provider/gitlab.com}
            Condition: {StringLike: {"gitlab.com:sub": "project_path:shop/*"}}

  - id: aws-public-acl
    message: is public by its ACL
    at: {'aws_s3_bucket(_acl)?': ""}
    when: {acl|access_control_policy.grant.grantee.uri: 'public-.*|authenticated-read|.*/(All|Authenticated)Users'}
    fails: {aws_s3_bucket_acl: {acl: public-read}}
    passes: {aws_s3_bucket_acl: {acl: private}}

  - id: aws-public-function
    message: lets anybody invoke the function
    at: {aws_lambda_(permission|function_url): ""}
    when: {principal|authorization_type: '\*|NONE', source_arn|source_account|principal_org_id: {none: .+}}
    fails: {aws_lambda_permission: {principal: "*"}}
    passes: {aws_lambda_permission: {principal: "*", principal_org_id: o-1}}

  - id: aws-admin-grant
    message: attaches an administrator's policy
    at: &attachments
      aws_iam_\w*policy_attachments?(_exclusive)?|aws_iam_role: ""
      aws_ssoadmin_managed_policy_attachment|aws_eks_access_policy_association: ""
    when:
      policy_arn|policy_arns|managed_policy_arn|managed_policy_arns: '.*policy/(AdministratorAccess|IAMFullAccess|PowerUserAccess|AmazonEKSClusterAdminPolicy)'
    fails: {aws_iam_role_policy_attachment: {policy_arn: "arn:aws:iam::aws:policy/AdministratorAccess"}}
    passes: {aws_iam_role_policy_attachment: {policy_arn: "arn:aws:iam::aws:policy/ReadOnlyAccess"}}

  - id: aws-service-admin
    message: attaches a policy that allows all of a service
    at: *attachments
    when:
      policy_arn|policy_arns|managed_policy_arn|managed_policy_arns: '.*::aws:policy/((?!IAM)\w+FullAccess(_?v\d)?|SecretsManagerReadWrite)'
    fails: {aws_iam_role_policy_attachment: {policy_arn: "arn:aws:iam::aws:policy/AmazonS3FullAccess"}}
    passes: {aws_iam_role_policy_attachment: {policy_arn: "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"}}

  - id: aws-open-ingress
    message: lets the whole internet in, beyond ports 80 and 443
    at:
      aws_(default_)?security_group: ingress
      aws_security_group_rule|aws_vpc_security_group_ingress_rule: ""
    when: {type: {none: egress}, cidr_blocks|ipv6_cidr_blocks|cidr_ipv4|cidr_ipv6: '.*/[01]'}
    unless:
      - {from_port: 80, to_port: 80, protocol|ip_protocol: {none: -1|all}}
      - {from_port: 443, to_port: 443, protocol|ip_protocol: {none: -1|all}}
      - {protocol|ip_protocol: icmp.*|1|58}
    fails: {aws_security_group: {ingress: [{from_port: 80, to_port: 443, cidr_blocks: [0.0.0.0/0]}]}}
    passes: {aws_security_group: {ingress: [{from_port: 443, to_port: 443, cidr_blocks: [0.0.0.0/0]}]}}

  - id: aws-public-database
    message: can be reached from the internet
    at: {aws_\w+: ""}
    when: {publicly_accessible|public_connectivity: "true"}
    fails: {aws_redshift_cluster: {publicly_accessible: true}}
    passes: {aws_db_instance: {publicly_accessible: false}}

  - id: aws-public-database
    message: can be restored by every account
    at: {'aws_(db|db_cluster|rds_cluster)_snapshot(_copy)?': ""}
    when: {shared_accounts: all}
    fails: {aws_db_snapshot: {shared_accounts: [all]}}
    passes: {aws_db_snapshot: {shared_accounts: ["123456789012"]}}

  - id: aws-public-acl
    message: is public by its ACL
    at: {aws_s3_bucket: grant, 'aws_s3_(bucket_)?object': ""}
    when: {acl|uri: 'public-.*|authenticated-read|.*/(All|Authenticated)Users'}
    fails: {aws_s3_bucket: {grant: [{uri: groups/global/AllUsers}]}}
    passes: {aws_s3_object: {acl: private}}

  # One rule for each switch, so that turning one on leaves the others as debt.
  - &switch
    id: aws-public-access-block
    message: lets new ACLs make data public
    at:
      aws_s3_(bucket|account)_public_access_block: ""
      aws_s3_access_point: public_access_block_configuration
      aws_s3control_multi_region_access_point: details.public_access_block
    when: {block_public_acls: {none: "true"}}
    fails: {aws_s3_account_public_access_block: {block_public_acls: false}}
    passes:
      aws_s3_bucket_public_access_block:
        {block_public_acls: true, block_public_policy: true, ignore_public_acls: true, restrict_public_buckets: true}
  - {<<: *switch, message: lets a new policy make data public, when: {block_public_policy: {none: "true"}}}
  - {<<: *switch, message: lets existing ACLs make data public, when: {ignore_public_acls: {none: "true"}}}
  - {<<: *switch, message: lets an existing policy make data public, when: {restrict_public_buckets: {none: "true"}}}

  - id: aws-public-access-block
    message: lets snapshots be made public
    at: {aws_ebs_snapshot_block_public_access: ""}
    when: {state: unblocked}
    fails: {aws_ebs_snapshot_block_public_access: {state: unblocked}}
    passes: {aws_ebs_snapshot_block_public_access: {state: block-all-sharing}}

removals:
  - id: aws-public-access-block
    message: keeps data from being made public
    at: {aws_s3_(bucket|account)_public_access_block|aws_ebs_snapshot_block_public_access: ""}
    when:
      block_public_acls|block_public_policy|ignore_public_acls|restrict_public_buckets|state: true|block-.*
      skip_destroy: {none: "true"}
    fails: {aws_s3_bucket_public_access_block: {block_public_acls: false, block_public_policy: true}}
    passes: {aws_s3_bucket_public_access_block: {block_public_acls: false}}
