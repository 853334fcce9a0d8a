"""Which services are backing stores, and which mounts would keep their data."""

import re

# The words of an image's or a service's name that tell each kind.
_KINDS = {
    "postgres": "postgres postgresql postgis pgvector timescale timescaledb citus paradedb pg",
    "redis": "redis redislabs valkey keydb dragonfly dragonflydb",
    "other": """
        db database mysql mariadb percona mssql sqlserver oracle cockroach cockroachdb tidb yugabyte yugabytedb
        mongo mongodb couchdb couchbase cassandra scylla scylladb dynamodb arangodb neo4j surrealdb rethinkdb
        clickhouse influxdb questdb elasticsearch opensearch solr meilisearch typesense qdrant weaviate milvus chroma
        kafka redpanda zookeeper rabbitmq nats pulsar activemq artemis mosquitto emqx etcd consul
        minio rustfs seaweedfs azurite localstack memcached
    """,
}
# Their clients and dashboards, which are named after them.
_TOOLS = set("admin client cli commander exporter express init insight migrate migrations proxy seed ui".split())
_DATA_FOLDERS = re.compile(
    r"""/var/lib/(?:postgres\w*|pgsql|mysql|mariadb|mongo\w*|redis|cassandra|scylla|clickhouse|influxdb\d?|kafka|redpanda
        |zookeeper|rabbitmq|etcd|neo4j|localstack|arangodb\d?|questdb)(?:/|$)
    | /var/opt/mssql(?:/data)?$ | /opt/oracle/oradata | /usr/share/(?:elastic|open)search/data | /var/solr$
    | /data/(?:config)?db$ | /cockroach/cockroach-data | /meili_data | /qdrant/storage | /bitnami/[\w-]+(?:/data)?$
    | /home/postgres/pgdata""",
    re.VERBOSE,
)
_DATA_NAMES = re.compile(r"(?:^|[/_-])(?:\w*data|datalog|datadir|storage|work)$")
_NOT_DATA = re.compile(r"initdb|/init|^/etc/|/conf|/seed|/fixtures?|/test_?data|\.\w+$")
_BUILD_CACHES = re.compile(
    r"node_modules|cache$|/\.?cache/|go-build|/go(?:/pkg|$)|\.m2|\.gradle|cargo|\.npm|pnpm|yarn|venv|bundle|nuget"
    r"|/(?:vendor|target|deps|_build|\.next)(?:/|$)"
)


def store_kind(service: str, image: str) -> str:
    """Empty for what is no store."""
    for name in (re.sub(r"[:@][^/]*$", "", image), service):
        words = set(re.findall("[a-z][a-z0-9]*?(?=[0-9]*(?:[^a-z0-9]|$))", name.lower()))
        for kind, telling in _KINDS.items():
            if words.intersection(telling.split()):
                return "" if words & _TOOLS and "redislabs" not in words else kind
    return ""


def holds_data(target: str, is_store: bool, data_folders: list[str]) -> bool:
    """`data_folders`: those that the service's own settings name."""
    target = target.rstrip("/")
    if any((folder + "/").startswith(target + "/") for folder in data_folders) and is_store:
        return True
    if _NOT_DATA.search(target):
        return False
    return bool(_DATA_FOLDERS.match(target) or (is_store and _DATA_NAMES.search(target)))


def is_build_cache(target: str) -> bool:
    return bool(_BUILD_CACHES.search(target.rstrip("/")))
