import sqlite3


def revenue(tenant_id, month):
    with sqlite3.connect("shop.db") as connection:
        query = "SELECT sum(total) FROM orders WHERE tenant_id = ? AND month = ?"
        return connection.execute(query, (tenant_id, month)).fetchone()[0]
