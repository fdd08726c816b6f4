"""A Terraform provider's process, and the plans that it gives."""

import os
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import grpc  # type: ignore
import msgpack  # type: ignore

MESSAGES, SERVICES = grpc.protos_and_services("plugin.proto")
# What a provider wants to see before it serves.
COOKIE = "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2"
UNKNOWN = msgpack.ExtType(0, b"\0")
ERROR = 1

Names = tuple[str, ...]
State = dict[str, Any]


@dataclass
class Plan:
    replaces: list[Names]
    state: State


@dataclass
class Refusal:
    text: str
    path: Names = ()


def packed(state: State) -> Any:
    return MESSAGES.Packed(msgpack=msgpack.packb(state))


def names(path: Any) -> Names:
    return tuple(step.name for step in path.steps if step.name)


def refusals(remarks: Any) -> list[Refusal]:
    return [
        Refusal(f"{remark.summary}: {remark.detail}", names(remark.path))
        for remark in remarks
        if remark.severity == ERROR
    ]


class Provider:
    def __init__(self, binary: Path, environment: dict[str, str]) -> None:
        self.binary = binary
        self.home = tempfile.TemporaryDirectory()
        # Nothing is inherited, so that it finds no real credentials.
        self.environment = environment | {
            "HOME": self.home.name,
            "TMPDIR": self.home.name,
            "PATH": os.defpath,
            "TF_PLUGIN_MAGIC_COOKIE": COOKIE,
            "PLUGIN_PROTOCOL_VERSIONS": "5",
            "TF_LOG_SDK": "off",
            "TF_LOG_PROVIDER": "off",
            "GOGC": "400",
        }
        self.settings: State = {}
        self.crashes = 0
        self.start()
        self.schemas = self.calls.GetSchema(MESSAGES.Nothing())

    def start(self) -> None:
        self.process = subprocess.Popen(
            [self.binary],
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        assert self.process.stdout
        socket = self.process.stdout.readline().split("|")[3]
        limit = [("grpc.max_receive_message_length", -1)]
        self.calls = SERVICES.ProviderStub(grpc.insecure_channel(f"unix:{socket}", limit))

    def configure(self, settings: State) -> None:
        self.settings = settings
        request = MESSAGES.Settings(terraform_version="1.11.0", config=packed(settings))
        if found := refusals(self.calls.Configure(request).remarks):
            raise SystemExit(f"the provider refuses its settings: {found[0].text}")

    def validate(self, kind: str, config: State) -> list[Refusal]:
        draft = MESSAGES.Draft(type=kind, config=packed(config))
        try:
            return refusals(self.calls.ValidateResourceTypeConfig(draft, timeout=10).remarks)
        except grpc.RpcError as error:
            return self.recover(error)

    def plan(self, kind: str, prior: State, proposed: State, config: State) -> Plan | list[Refusal]:
        question = MESSAGES.Question(
            type=kind, prior=packed(prior), proposed=packed(proposed), config=packed(config)
        )
        try:
            answer = self.calls.PlanResourceChange(question, timeout=10)
        except grpc.RpcError as error:
            return self.recover(error)
        return refusals(answer.remarks) or Plan(
            [names(path) for path in answer.replaces], msgpack.unpackb(answer.planned.msgpack)
        )

    def recover(self, error: Any) -> list[Refusal]:
        """A provider that gets a value that it does not expect may crash, or hang."""
        self.crashes += 1 if error.code() == grpc.StatusCode.UNAVAILABLE else 25
        self.stop()
        self.start()
        self.configure(self.settings)
        return [Refusal(str(error.code()))]

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()
