"""Records to a real MQTT broker."""

# ruff: noqa: F811 - tests take the imported fixtures by name.

import json
import socket
import subprocess
import threading
import time

import pytest

from brokers import make_certificate, mosquitto  # noqa: F401
from copy_runs import copy_to, launch, records_in, scene  # noqa: F401
from references import CACHE
from servers import LOOPBACK, server_program, wait_until

PASSWORD = "s3cr3t/@?x=%41 #"


def test_records_arrive_in_order_on_a_topic_for_each_source(mosquitto, copy_to, tmp_path):
    broker = mosquitto()
    sources = [scene(300), scene(200)]
    done = copy_to(sources, broker.url("site/{source}?spool=spool"), "-")
    assert broker.records(500) == done.records
    assert {topic for topic, record in broker.messages() if record["source"] == sources[1]} == {
        "site/scene_frames_200_width_64_height_48"
    }
    assert "warning" not in done.stderr
    assert list(tmp_path.glob("spool/*.spool")) == []


def test_runs_to_one_topic_share_the_default_spool_in_turn(mosquitto, copy_to, launch, tmp_path):
    broker, env = mosquitto(), {"KERNHOST_CACHE": str(tmp_path / "cache")}
    broker.stop()
    first = copy_to(scene(2), broker.url("t?wait=0s"), "-", env=env, status=1)
    broker.start()
    launch([scene(9000)], broker.url("t"), options=["--realtime"], env=env)
    assert broker.records(3)[:2] == first.records
    beside = copy_to(scene(1), broker.url("t"), "-", env=env)
    wait_until(lambda: beside.records[0] in broker.records(0), "the other run's record")


def test_killing_the_broker_for_ten_seconds_loses_no_message(mosquitto, launch, tmp_path):
    broker, file = mosquitto(), tmp_path / "all.jsonl"
    run = launch([scene(9000)], broker.url("?spool=spool"), file, options=["--realtime"])
    broker.records(10)
    broker.kill()
    before = len(records_in(file))
    time.sleep(10)
    during = len(records_in(file))
    broker.start()
    broker.records(during + 10)
    run.stop()
    assert during > before + 50
    assert broker.records(len(records_in(file))) == records_in(file)
    assert {topic for topic, _ in broker.messages()} == {"kernhost"}


def test_the_spool_outlasts_a_kill_a_torn_entry_and_a_run_that_gives_up(
    mosquitto, launch, copy_to, tmp_path
):
    broker, file = mosquitto(), tmp_path / "all.jsonl"
    target = broker.url("t?spool=spool&wait=")
    broker.stop()
    run = launch([scene(9000)], target + "0s", file, options=["--realtime"])
    wait_until(lambda: len(records_in(file)) > 5, "some records")
    assert "spool=spool is in use" in copy_to(scene(1), target + "0s", status=2).stderr
    run.kill()
    run.wait()
    (spooled,) = (tmp_path / "spool").glob("*.spool")
    kept = spooled.read_text().splitlines(keepends=True)[:6]
    spooled.write_text("".join(kept)[:-20])

    second = copy_to(scene(3), target + "100ms", "-", status=1)
    assert "1 record in the spool cannot be read" in second.stderr
    assert "7 records left in the spool spool" in second.stderr
    broker.start()
    third = copy_to(scene(2), target + "60s", "-", status=1)
    assert "lost 1 frame" in third.stderr
    assert broker.records(9) == records_in(file)[:4] + second.records + third.records


def test_records_that_the_broker_has_not_taken_fail_the_run(mosquitto, copy_to, tmp_path):
    broker = mosquitto()
    broker.stop()
    target = broker.url("t?spool=kept&wait=")
    files = copy_to(scene(4), target + "0s", "-", status=1)
    assert "4 records left in the spool kept" in files.stderr.splitlines()[-1]
    libraries = server_program("gst-launch-1.0").parents[1] / "lib"
    env = {"KERNHOST_GSTREAMER": str(libraries), "GST_REGISTRY": str(tmp_path / "registry")}
    camera = "gst:videotestsrc is-live=true ! video/x-raw,width=64,height=48"
    live = copy_to(camera, target + "0s", "-", options=["--max-frames", 2], status=1, env=env)
    assert "6 records left in the spool kept" in live.stderr.splitlines()[-1]
    broker.start()
    last = copy_to(scene(1), target + "60s", "-")
    assert broker.records(7) == files.records + live.records + last.records


def test_a_tilde_in_an_option_of_out_is_the_home_folder(mosquitto, command, tmp_path):
    broker = mosquitto()
    broker.stop()
    options = ["--source", scene(3), "--out", broker.url("t?wait=0s&spool=~/spool")]
    home = {"HOME": str(tmp_path / "home"), "KERNHOST_CACHE": str(CACHE)}
    command("run", "detect", *options, env=home, status=1)
    (spooled,) = (tmp_path / "home/spool").glob("*.spool")
    assert len(spooled.read_text().splitlines()) > 3


def test_a_file_waits_for_a_full_spool_but_not_for_ever(mosquitto, launch, copy_to, tmp_path):
    broker = mosquitto()
    broker.stop()
    stderr = copy_to(scene(99), broker.url("t?spool=a&spool_size=2kB&wait=0s"), status=1).stderr
    assert "the spool is full" in stderr
    run = launch([scene(99)], broker.url("t?spool=b&spool_size=2kB&wait=60s"))
    wait_until(lambda: sum(f.stat().st_size for f in tmp_path.glob("b/*.spool")) > 1700, "a spool")
    broker.start()
    assert run.wait(60) == 0
    assert [record["frame"] for record in broker.records(99)] == list(range(99))


@pytest.fixture
def guarded(mosquitto, tmp_path):
    """A broker that wants a password, and takes only the topic `open`."""
    passwords, rules = tmp_path / "passwords", tmp_path / "rules"
    add_user = [server_program("mosquitto_passwd"), "-c", "-b", passwords, "operator", PASSWORD]
    subprocess.run(add_user, check=True, capture_output=True)
    rules.write_text("user operator\ntopic write open\n")
    return mosquitto(f"password_file {passwords}\nacl_file {rules}")


@pytest.mark.parametrize("secret", ["${SECRET}", "${file:secret}", "s3cr3t%2F%40%3Fx=%2541%20%23"])
def test_secrets_are_used_and_shown_nowhere(guarded, copy_to, write, tmp_path, secret):
    write("secret", PASSWORD + "\n")
    checks = {"options": ["--verbose"], "env": {"SECRET": PASSWORD}}
    url = guarded.url("open?spool=spool", credentials=f"operator:{secret}")
    done = copy_to(scene(3), url, "-", **checks)
    assert guarded.records(3) == done.records

    url = guarded.url("open?spool=spool&wait=1s", credentials=f"operator:{secret}wrong")
    refused = copy_to(scene(3), url, "-", status=1, **checks)
    assert "3 records left in the spool" in refused.stderr
    spooled = "".join(file.read_text() for file in (tmp_path / "spool").iterdir())
    assert "s3cr3t" not in done.stderr + done.stdout + refused.stderr + spooled


def test_refusals_are_explained(guarded, copy_to, launch):
    run = launch([scene(1)], guarded.url("open?spool=a", credentials="operator:wrong"))
    wait_until(lambda: "refuses the connection: Not authorized" in run.log, "the refusal")
    url = guarded.url("closed?spool=b", credentials="operator:${SECRET}")
    stderr = copy_to(scene(3), url, env={"SECRET": PASSWORD}, status=1).stderr
    assert "refuses records, which are lost: Not authorized" in stderr


def test_a_record_too_large_for_the_broker_does_not_hold_up_the_rest(mosquitto, copy_to):
    broker = mosquitto("allow_anonymous true\nmax_packet_size 250")
    done = copy_to(
        [scene(2, "seed=" + "0" * 200 + "1"), scene(3)], broker.url("t?spool=spool"), status=1
    )
    assert "which are lost: Packet too large" in done.stderr
    assert [record["source"] for record in broker.records(3)] == [scene(3)] * 3


def test_a_missing_secret_is_named_before_any_file_is_emptied(mosquitto, copy_to, write):
    earlier = write("kept.jsonl", "earlier results")
    url = mosquitto().url("t", credentials="me:${NO_SUCH_SECRET}")
    assert "NO_SUCH_SECRET is not set" in copy_to(scene(1), earlier, url, status=2).stderr
    assert earlier.read_text() == "earlier results"


@pytest.fixture
def secured(mosquitto, tmp_path):
    """Starts a broker that wants TLS and a client's certificate."""

    def start(host=f"IP:{LOOPBACK}"):
        folder = tmp_path / "job & co" / "tls"
        folder.mkdir(parents=True)
        make_certificate(folder, "ca")
        make_certificate(folder, "broker", authority="ca", host=host)
        make_certificate(folder, "client", authority="ca")
        (tmp_path / "tls").symlink_to(folder)
        return mosquitto(f"""allow_anonymous true
            require_certificate true
            cafile {tmp_path}/tls/ca.pem
            certfile {tmp_path}/tls/broker.pem
            keyfile {tmp_path}/tls/broker.key""")

    return start


CLIENT = "cert=tls/client.pem&key=tls/client.key"


@pytest.mark.parametrize("from_system", [False, True])
def test_tls_with_files_beside_the_pipeline(secured, command, write, tmp_path, from_system):
    broker = secured()
    (tmp_path / "tls").rename(tmp_path / "moved")
    options = f"{CLIENT}&spool=spool" + ("" if from_system else "&ca=tls/ca.pem")
    pipeline = {
        "sources": [scene(50)],
        "stages": [],
        "outputs": [broker.url(f"t?{options}", "mqtts"), "-"],
    }
    env = {"SSL_CERT_FILE": "moved/ca.pem"} if from_system else {}
    done = command("run", write("job & co/p.yaml", json.dumps(pipeline)), env=env)
    assert broker.records(50) == done.records
    assert (tmp_path / "job & co/spool").is_dir()


@pytest.mark.parametrize(
    ("host", "options", "words"),
    [
        (f"IP:{LOOPBACK}", CLIENT, "is not trusted"),
        ("DNS:other.invalid", f"{CLIENT}&ca=tls/ca.pem", "is for another host"),
        (f"IP:{LOOPBACK}", "ca=tls/ca.pem", "records wait in the spool"),
        (f"IP:{LOOPBACK}", "ca=tls/ca.pem&cert=tls/client.pem&key=tls/ca.key", "'key' is not"),
    ],
)
def test_nothing_is_sent_unless_both_sides_are_verified(secured, launch, host, options, words):
    broker = secured(host)
    run = launch([scene(1)], broker.url(f"t?spool=spool&{options}", "mqtts"))
    wait_until(lambda: words in run.log, "the explanation")
    assert broker.messages() == []


@pytest.mark.parametrize(
    ("refusals", "spoken"),
    [({b"MQTT\x05": b"\x20\x02\x00\x01"}, "(p2,"), ({b"MQTT\x05": b"", b"MQTT\x04": b""}, "(p5,")],
    ids=["an old broker", "a restarting broker"],
)
def test_only_a_broker_without_mqtt_5_is_spoken_to_in_3_1_1(mosquitto, copy_to, refusals, spoken):
    """mosquitto knows both, so a relay in front of it turns the first attempts away."""
    broker = mosquitto()

    def pass_on(source, destination):
        while data := source.recv(65536):
            destination.sendall(data)

    def relay():
        for version, answer in refusals.items():
            with listener.accept()[0] as client:
                assert version in client.recv(65536)
                client.sendall(answer)
        with (
            listener.accept()[0] as client,
            socket.create_connection((LOOPBACK, broker.port)) as up,
        ):
            answers = threading.Thread(target=pass_on, args=(up, client), daemon=True)
            answers.start()
            pass_on(client, up)
            answers.join()

    with socket.create_server((LOOPBACK, 0)) as listener:
        threading.Thread(target=relay, daemon=True).start()
        done = copy_to(scene(5), f"mqtt://{LOOPBACK}:{listener.getsockname()[1]}/t?spool=s", "-")
    assert broker.records(5) == done.records
    assert spoken in broker.log.split("as kernhost")[1].splitlines()[0]
