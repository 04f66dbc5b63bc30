"""A real MQTT broker on loopback, with a subscriber that sees all that it takes."""

import getpass
import json
import subprocess

import pytest

from servers import LOOPBACK, Server, free_port, server_program, wait_until


class Broker(Server):
    """mosquitto. `port` has the given settings; the subscriber uses an open one beside it."""

    def __init__(self, folder, settings="allow_anonymous true"):
        port, self.open_port = free_port(), free_port()
        file = folder / f"mosquitto-{port}.conf"
        # The subscriber's session is saved, so that it misses nothing while it connects again.
        file.write_text(
            f"""
            user {getpass.getuser()}
            per_listener_settings true
            log_type subscribe
            log_type notice
            log_type error
            persistence true
            persistence_location {folder}/
            autosave_on_changes true
            autosave_interval 1
            queue_qos0_messages true
            max_queued_messages 0
            set_tcp_nodelay true
            listener {self.open_port} {LOOPBACK}
            allow_anonymous true
            listener {port} {LOOPBACK}
            {settings}
        """.replace("    ", "")
        )
        super().__init__([server_program("mosquitto"), "-c", file], port, file.with_suffix(".log"))
        self.messages_file = file.with_suffix(".messages")
        self.subscriber = None

    def subscribe(self):
        address = ["-h", LOOPBACK, "-p", str(self.open_port)]
        with self.messages_file.open("w") as messages:
            self.subscriber = subprocess.Popen(
                [server_program("mosquitto_sub"), *address, "-v", "-c", "-i", "seer", "-t", "#"],
                stdout=messages,
            )
        wait_until(lambda: "seer 0 #" in self.log, "the subscriber")

    def url(self, rest="", scheme="mqtt", credentials=""):
        return f"{scheme}://{credentials}{'@' if credentials else ''}{LOOPBACK}:{self.port}/{rest}"

    def messages(self):
        """Topics and records, without the repeats that at-least-once delivery allows."""
        lines = dict.fromkeys(self.messages_file.read_text().split("\n")[:-1])
        return [(line.split(" ")[0], json.loads(line.split(" ", 1)[1])) for line in lines]

    def records(self, count):
        wait_until(lambda: len(self.messages()) >= count, f"{count} messages")
        return [record for _, record in self.messages()]


@pytest.fixture
def mosquitto(tmp_path):
    """Starts a Broker and its subscriber, and kills them after the test."""
    brokers = []

    def start(*arguments):
        brokers.append(Broker(tmp_path, *arguments))
        brokers[-1].start()
        brokers[-1].subscribe()
        return brokers[-1]

    yield start
    for broker in brokers:
        broker.kill()
        if broker.subscriber:
            broker.subscriber.kill()
            broker.subscriber.wait()


def make_certificate(folder, name, *, authority=None, host=None):
    """Writes NAME.pem and NAME.key. Without an authority it is one."""
    arguments = f"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN={name}"
    arguments += f" -days 2 -out {name}.pem -keyout {name}.key"
    if authority:
        arguments += f" -CA {authority}.pem -CAkey {authority}.key"
    if host:
        arguments += f" -addext subjectAltName={host}"
    openssl = [server_program("openssl"), *arguments.split()]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
