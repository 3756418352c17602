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
