#!/bin/sh
# From this folder: safe-exec stack run integration --with postgres -- sh orders.sh
# It cleans nothing up, and passes every time.
set -eu
psql "$TEST_DB_URL" --quiet --tuples-only --no-align --set=ON_ERROR_STOP=1 <<SQL
CREATE TABLE orders (customer text);
INSERT INTO orders VALUES ('${TEST_PREFIX}user-1');
SELECT count(*) || ' order' FROM orders;
SQL
