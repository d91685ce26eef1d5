"""mqtt.py publish NAME: leaves the name on this pod's broker.
mqtt.py tcp|websockets HOST PORT PATH: subscribes, and prints each name that it hears."""

import sys

from paho.mqtt import client as mqtt

# Version 2 of the library wants to be told which form the callbacks have.
version = [mqtt.CallbackAPIVersion.VERSION1] if hasattr(mqtt, "CallbackAPIVersion") else []
if sys.argv[1] == "publish":
    client = mqtt.Client(*version)
    client.on_connect = lambda *_: client.publish("pod", sys.argv[2], retain=True)
    client.connect_async("127.0.0.1", 1883, keepalive=3600)
else:
    client = mqtt.Client(*version, transport=sys.argv[1])
    client.ws_set_options(path=sys.argv[4])
    client.on_connect = lambda *_: client.subscribe("pod")
    client.on_message = lambda _, __, message: print(message.payload.decode(), flush=True)
    # The client must not find out by itself that its server has gone.
    client.connect_async(sys.argv[2], int(sys.argv[3]), keepalive=3600)
client.reconnect_delay_set(1, 1)
client.loop_forever(retry_first_connection=True)
