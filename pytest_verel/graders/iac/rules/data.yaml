# What holds data that cannot be made again from the code.
terms: []

removals:
  - id: data-loss
    message: holds data
    at:
      # Any provider's, by the usual names, unless it only points to such a thing
      '(?!\w+_(attached|backend|usage_export|datasync_location|linked_service|backup_policy)_)\w+_(database|database_cluster|database_instance|bucket|volume|disk|file_?system|snapshot)(_v\d)?': ""
      aws_(db_instance|(rds|docdb|docdbelastic|neptune|redshift|memorydb|msk|msk_serverless|dsql)_cluster): ""
      aws_(dynamodb(_global)?|keyspaces|timestreamwrite|s3tables)_table|aws_(keyspaces_keyspace|qldb_ledger): ""
      aws_(redshiftserverless_namespace|neptunegraph_graph|timestreaminfluxdb_db_(instance|cluster)|memorydb_multi_region_cluster): ""
      aws_((db|ebs|rds_cluster)_snapshot_copy|fsx_backup|dynamodb_table_replica|s3vectors_index): ""
      aws_elasticache_(cluster|replication_group|serverless_cache): ""
      aws_((opensearch|elasticsearch)_domain|opensearchserverless_collection): ""
      aws_(sqs_queue|kinesis_(video_)?stream|msk_topic|cloudwatch_event_archive|mq_broker|cloudwatch_log_group|cloudtrail_event_data_store|prometheus_workspace): ""
      aws_((backup|backup_logically_air_gapped|glacier)_vault|(ecr|ecrpublic|codecommit|codeartifact)_repository|cognito_user_pool): ""
      aws_(kms_(replica_)?(external_)?key|cloudhsm_v2_cluster|directory_service_directory|secretsmanager_secret|organizations_account): ""
      google_(bigquery_(dataset|table)|bigtable_(instance|table)|spanner_instance|alloydb_(cluster|backup)): ""
      google_((redis|filestore|memorystore)_(instance|cluster|backup)|pubsub_subscription|managed_kafka_(cluster|topic)): ""
      google_(kms_crypto_key(_version)?|secret_manager_(regional_)?secret|artifact_registry_repository): ""
      google_(backup_dr_backup_vault|netapp_backup(_vault)?|cloud_tasks_queue|vertex_ai_(featurestore|dataset)): ""
      google_(project|logging_\w+_bucket_config|healthcare_(dataset|\w+_store)): ""
      azurerm_((ms|my|postgre)?sql|mariadb)_((flexible_)?server|managed_instance): ""
      azurerm_cosmosdb_(account|table|\w+_(container|collection|keyspace|table|graph|cluster)): ""
      azurerm_storage_(account|container|share|table|queue|data_lake_gen2_filesystem): ""
      azurerm_(redis_cache|managed_redis|(redis_enterprise|kusto|mongo)_cluster|synapse_(workspace|sql_pool)|search_service): ""
      azurerm_(eventhub(_namespace)?|servicebus_(namespace|queue|topic|subscription)|log_analytics_workspace): ""
      azurerm_(key_vault(_key)?|(recovery_services|data_protection_backup)_vault|container_registry|resource_group): ""
      mongodbatlas_(advanced_)?cluster|(postgresql|snowflake)_(schema|table)|kafka_topic: ""
      github_repository|gitlab_project|google_(sourcerepo|secure_source_manager)_repository: ""
      PersistentVolume(Claim)?|VolumeSnapshot|Namespace|kubernetes_(persistent_volume_claim|namespace)(_v1)?: ""
    when: {}
    unless: &kept
      - {skip_destroy: "true"}
      - {deletion_policy: ABANDON}
      - {view|materialized_view: .+}
    fails: {aws_dynamodb_table: {name: orders}}
    passes: {google_sql_database: {deletion_policy: ABANDON}}

  - id: data-loss
    message: holds data
    at: {'(?!aws_\w+_cluster_instance).*': ""} # a cluster's data is not in its instances
    when:
      skip_final_snapshot|backup_retention_period|backup_retention_days|spec.volumeClaimTemplates|spec.volume_claim_template: .+
    unless: *kept
    fails: {StatefulSet: {spec: {volumeClaimTemplates: [{metadata: {name: data}}]}}}
    passes: {StatefulSet: {spec: {replicas: 3}}}
