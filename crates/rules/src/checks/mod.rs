//! The rules, one file each. To add one, write its file and list it here.

mod case;
mod examination;
mod gid_slots;
mod rails;
mod rule;

use case::{Case, Lane};
pub use examination::{Examination, Outcome, Report, Thresholds, Unchecked, judge_plan};
use rule::{Judged, Unjudged, applies, unchecked};
pub use rule::{Manual, Rule, Scope};

/// What nearly every rule needs.
mod prelude {
    pub(super) use itertools::Itertools;

    pub(super) use super::{Case, Judged, Lane, Rule, Scope, Unjudged, applies, rails, unchecked};
    pub(super) use crate::Basis::{Assumed, Observed, Predicted};
    pub(super) use crate::Owner::{Admin, User, Vendor};
    pub(super) use crate::Severity::{Error, Info, Warning};
    pub(super) use crate::{Finding, count, list};
}

macro_rules! registry {
    ($($group:ident: $($rule:ident),+;)+) => {
        $(mod $group { $(pub mod $rule;)+ })+
        const RULES: &[Rule] = &[$($($group::$rule::RULE),+),+];
    };
}

registry! {
    gdr: init_fails, socket_fallback, verbs_missing, gdr_off, gdr_no_registration,
        peermem_undetected, nic_other_socket, nic_crowded, cpus_far, topology_flat,
        topology_file_missing, topology_file_misfit;
    selection: hca_entry_unmatched, hca_prefix, slow_nic, link_layers_mixed, too_many_devices,
        uverbs_missing, bootstrap_interface;
    gid: gid_index_unfit, gid_no_address, gid_default_zero, gid_choice_fails, mtu_mismatch;
    settings: setting_ignored, setting_misspelt, setting_other_release, qp_count, ib_timeout,
        ib_retries, traffic_class, partition_key, forced_merge;
    limits: memlock_low, open_files_low, shm_small;
    node: gpu_driver, gpu_missing, fabric_manager, nvlink_down, bar1_small, hca_missing, port_down,
        port_no_sm, port_rate, link_errors, firmware_mixed, pcie_link, acs_redirect,
        iommu_translates;
}
