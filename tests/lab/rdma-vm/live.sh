#!/bin/sh
# Runs in the guest for check-live, which compares what this leaves in the current directory.
set -eu
fabdoctor=$1
as_nobody() { setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; }

# Registered again, rxe0 goes to the end of the kernel's order but takes its old uverbs number.
rdma link delete rxe0
rdma link add rxe0 type rxe netdev eth0
chmod 666 /dev/infiniband/*
chmod 600 /dev/infiniband/uverbs2

lspci -D -PP -nn -vv >lspci.txt
ibv_devinfo -v >ibv_devinfo.txt
"$fabdoctor" topo --json >root-topo.json
"$fabdoctor" capture -o - >root.tar.gz
as_nobody "$fabdoctor" topo --json >user-topo.json
as_nobody "$fabdoctor" topo --tree >user-tree.txt
as_nobody "$fabdoctor" gdr --json --nccl-version 2.19 --env NCCL_IB_GID_INDEX=1 >user-gdr.json
as_nobody "$fabdoctor" gids --json >user-gids.json
as_nobody "$fabdoctor" capture -o - >user.tar.gz

# check, as one fault after another is added. rxe0 and rxe2 are the devices nearest to the GPUs.
chmod 666 /dev/infiniband/uverbs2
# Soft-RoCE devices have no PCI path, so NCCL would fuse them all into a net that it cannot place.
check() {
    "$@" check --json --nccl-version 2.27 \
        --env NCCL_IB_MERGE_NICS=0 --env NCCL_IB_GID_INDEX=1 || [ $? = 1 ]
}
check as_nobody "$fabdoctor" >check-sound.json

prlimit --pid $$ --memlock=65536
check as_nobody "$fabdoctor" >check-memlock.json
check "$fabdoctor" >check-memlock-root.json

ip link set eth0 down
check as_nobody "$fabdoctor" >check-down.json

# Another address takes slot 1 meanwhile, so rxe2's own comes back at slot 2.
await_gid() {
    until grep -q "ffff:$2" "/sys/class/infiniband/rxe2/ports/1/gids/$1"; do sleep 0.2; done
}
ip addr del 10.77.0.3/24 dev eth2
ip addr add 192.0.2.1/24 dev eth2
await_gid 1 c000:0201
ip addr add 10.77.0.3/24 dev eth2
await_gid 2 0a4d:0003
ip addr del 192.0.2.1/24 dev eth2
while grep -q ffff: /sys/class/infiniband/rxe2/ports/1/gids/1; do sleep 0.2; done
check as_nobody "$fabdoctor" >check-moved.json
as_nobody "$fabdoctor" capture -o - >damaged.tar.gz
