import json

import redis

from shop import database

cache = redis.Redis()


def report_key(tenant_id, month):
    return f"report:{month}"


def monthly_report(tenant_id, month):
    key = report_key(tenant_id, month)
    if cached := cache.get(key):
        return json.loads(cached)
    report = {"month": month, "revenue": database.revenue(tenant_id, month)}
    cache.setex(key, 300, json.dumps(report))
    return report
