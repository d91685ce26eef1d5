"""sql.py LEADER FOLLOWERS: PostgreSQL clients of two Services.

Each prints "KIND RESULT" when its result changes: a pod's name, "broke", or "read-only" if a server refused a write.
A read that reaches a primary gives "primary".
"""

import os
import sys
import threading
import time

import psycopg2
import psycopg2.errors

LEADER, FOLLOWERS = sys.argv[1:]
WRITE = "CREATE TABLE IF NOT EXISTS log (); INSERT INTO log DEFAULT VALUES; SHOW test.pod"
READ = "SELECT CASE WHEN pg_is_in_recovery() THEN current_setting('test.pod') ELSE 'primary' END, count(*) FROM log"


def results(host, query, keeps):
    """Of one connection."""
    connection = psycopg2.connect(host=host, user="test", dbname="postgres", connect_timeout=10)
    connection.autocommit = True
    try:
        while True:
            cursor = connection.cursor()
            cursor.execute(query)
            yield cursor.fetchone()[0]
            if not keeps:
                return
    finally:
        connection.close()


def run(kind, host, query, keeps, pause):
    last = None

    def say(what):
        nonlocal last
        if what != last:
            os.write(1, f"{kind} {what}\n".encode())
        last = what
        time.sleep(pause)

    deadline = time.monotonic() + 1800
    while time.monotonic() < deadline:
        try:
            for result in results(host, query, keeps):
                say(result)
        except psycopg2.errors.ReadOnlySqlTransaction:
            say("read-only")
        except psycopg2.Error:
            say("broke")


for client in [
    ("kept", LEADER, WRITE, True, 0.05),
    ("fresh", LEADER, WRITE, False, 0.05),
    ("reader", FOLLOWERS, READ, False, 0.2),
]:
    threading.Thread(target=run, args=client).start()
