"""Adds to a case what few jobs have: rare settings, odd spellings, a fault, and files."""

from __future__ import annotations

import dataclasses
import json
import random
from pathlib import Path

from cases import CASES_PER_NODE, Case, node_directory

# name: (chance that a case sets it, values)
ODD_SETTINGS = {
    "NCCL_NET": (0.08, "IB ib Socket"),
    "NCCL_NET_GDR_LEVEL": (0.15, "C2C NVL 0x3 03 010 9x -1 PORT"),
    "NCCL_NET_GDR_READ": (0.08, "-1 2 true 0x0"),
    "NCCL_NET_DISABLE_INTRA": (0.08, "1 2"),
    "NCCL_NET_MERGE_LEVEL": (0.25, "PIX PXB PHB PHB SYS PXN port 2"),
    "NCCL_NET_MERGE_POLICY": (0.08, "RAIL ALL rail"),
    "NCCL_NETDEVS_POLICY": (0.2, "ALL all MAX:1 max:2 MAX:3 MAX:0 AUTO"),
    "NCCL_NVB_DISABLE": (0.05, "1"),
    "NCCL_P2P_LEVEL": (0.15, "LOC NVL PIX PHB SYS 3"),
    "NCCL_PXN_C2C": (0.15, "0 1"),
    "NCCL_PXN_DISABLE": (0.05, "2 true"),
    "NCCL_SHM_DISABLE": (0.12, "1"),
    "NCCL_IB_DEVICE_PCI_ORDER": (0.15, "0"),
    "NCCL_IB_SORT_MERGE_NICS": (0.08, "0"),
    "NCCL_IB_GID_INDEX": (0.12, "0x3 03 3x AUTO auto -2 16 200 +3"),
    "NCCL_IB_ADDR_RANGE": (0.06, "10.100.0.0/15 fd00::/8 10.0.0.0/33 10.101.0.0/0"),
    "NCCL_IB_ROCE_VERSION_NUM": (0.04, "0x1 3"),
    "NCCL_IB_MERGE_VFS": (0.1, "0"),
}
FAULTS = (
    "uverbs-missing port-down rate-degraded nvlink-down no-peermem-no-dmabuf gpu-missing".split()
)


def make_odd(plain: Case) -> Case:
    rng = random.Random(f"odd {plain.seed}")
    node = with_fault(plain)
    directory = node_directory(node)
    env = plain.env | {
        name: rng.choice(values.split())
        for name, (chance, values) in ODD_SETTINGS.items()
        if rng.random() < chance
    }
    hcas = sorted(path.name for path in directory.glob("sys/class/infiniband/*"))
    gpus = json.loads((directory / "nvml.json").read_text())["gpus"]
    env.pop("CUDA_VISIBLE_DEVICES", None)
    if rng.random() < 0.4:
        chosen = rng.sample(gpus, rng.randint(1, len(gpus)))
        words = [rng.choice([str(gpu["index"]), gpu["uuid"][:16]]) for gpu in chosen]
        env["CUDA_VISIBLE_DEVICES"] = ",".join(words)
    if rng.random() < 0.15:
        labels = [f":1:{rng.randrange(3)}:{rng.randrange(2)}", f":1:{rng.randrange(3)}", ":1", ":"]
        env["NCCL_IB_HCA"] = "=" + ",".join(name + rng.choice(labels) for name in hcas)
    if len(hcas) > 3 and rng.random() < 0.1:
        names = rng.sample(hcas, min(len(hcas), rng.randint(3, 6)))
        env["NCCL_NET_FORCE_MERGE"] = ",".join(names[:-2]) + rng.choice(",;") + ",".join(names[-2:])

    files = {}
    if rng.random() < 0.25:
        env["NCCL_TOPO_FILE"] = f"/cases/{plain.seed}.xml"
        files[env["NCCL_TOPO_FILE"]] = topology_file(rng, directory, hcas, gpus)
    if rng.random() < 0.1:
        env["NCCL_CONF_FILE"] = f"/cases/{plain.seed}.conf"
        files[env["NCCL_CONF_FILE"]] = conf_file(rng)
    return dataclasses.replace(plain, node=node, env=env, files=files)


def with_fault(plain: Case) -> list[str]:
    """Only the named shapes get one: most faults do not fit every random node."""
    if plain.node[0] not in ("hgx-h100-ib", "dgx-a100", "hgx-h200-roce", "gb200-tray"):
        return plain.node
    rng = random.Random(f"fault {plain.seed // CASES_PER_NODE}")
    return [*plain.node, "--fault", rng.choice(FAULTS)]


def topology_file(
    rng: random.Random, node: Path, hcas: list[str], gpus: list[dict[str, str]]
) -> str:
    """A vendor's skeleton, which deals some of the devices to made-up switches."""
    functions = {(node / "sys/class/infiniband" / name / "device").resolve().name for name in hcas}
    devices = sorted(functions) + [gpu["pci_bus_id"][4:].lower() for gpu in gpus]
    switches: list[list[str]] = [[] for _ in range(rng.randint(1, 4))]
    for device in rng.sample(devices, rng.randint(len(devices) // 2, len(devices))):
        rng.choice(switches).append(device)
    lines = ['<system version="1">']
    for numa in range(2):
        # Detection fills in no CPU that holds only the oracle's loopback, so the file must.
        chip = 'arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="143"'
        lines.append(f'<cpu numaid="{numa}" {chip}>')
        for number, members in list(enumerate(switches))[numa::2]:
            speed = rng.choice(["8 GT/s", "16 GT/s", "16.0 GT/s", "32.0 GT/s PCIe"])
            link = f'link_speed="{speed}" link_width="16"'
            lines.append(f'<pci busid="ffff:ff:0{number}.0" class="0x060400" {link}>')
            lines += [f'<pci busid="{one}" {rng.choice(["", link])}/>' for one in members]
            lines.append("</pci>")
        lines.append("</cpu>")
    return "\n".join([*lines, "</system>\n"])


def conf_file(rng: random.Random) -> str:
    lines = [
        "NCCL_NET_GDR_LEVEL=SYS",
        'NCCL_NET_GDR_LEVEL="PHB"',
        "export NCCL_IB_DISABLE=1",
        "#NCCL_IB_DISABLE=1",
        "NCCL_PXN_DISABLE = 1",
        "NCCL_IB_GID_INDEX=1 # link-local",
        "NCCL_IB_HCA=^=mlx5_0",
    ]
    return rng.choice(["\n", "\r\n"]).join([*rng.sample(lines, 3), ""])
