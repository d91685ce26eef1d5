"""A Celery app whose beat sends one task for each slot of two seconds. Like a crontab, the slots go by the clock."""

import os
import time

from celery import Celery, schedules, signals

SLOT = 2


class Slots(schedules.schedule):
    def is_due(self, last_run_at):
        now = time.time()
        return schedules.schedstate(last_run_at.timestamp() // SLOT < now // SLOT, SLOT - now % SLOT + 0.01)


@signals.before_task_publish.connect
def stamp(headers, **_):
    headers.update(slot=int(time.time() // SLOT), pod=os.environ["POD"])


app = Celery(broker=os.environ["BROKER"])
app.conf.beat_schedule = {"tick": {"task": "tick", "schedule": Slots(SLOT)}}
