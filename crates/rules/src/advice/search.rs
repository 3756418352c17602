//! Finds the best plan, and then the fewest changes that give it.

use std::cmp::Reverse;
use std::rc::Rc;

use itertools::Itertools;

use super::moves::{self, STEERING};
use super::slips;
use super::trial::{Bench, Trial};

/// Ends only where it finds nothing to improve, so that advice once followed is not followed by more.
pub fn best(bench: &Bench) -> Rc<Trial> {
    let mut best = bench.start.clone();
    while let Some(better) = improved(bench, &best) {
        best = trimmed(bench, better, &bench.start);
    }
    best
}

/// One bad setting can hide another, so the climb also starts from NCCL's defaults.
fn improved(bench: &Bench, from: &Rc<Trial>) -> Option<Rc<Trial>> {
    let mended = without_slips(bench, from.clone());
    let bare = bench.apply(&mended, moves::removals(bench, &mended));
    let tops = [mended, bare].map(|start| trimmed(bench, climb(bench, start), from));
    let better = tops.into_iter().filter(|top| top.score > from.score);
    better.min_by_key(|top| (Reverse(top.score), differences(top, from).len()))
}

fn without_slips(bench: &Bench, mut trial: Rc<Trial>) -> Rc<Trial> {
    for slip in slips::all(bench.model_of(&trial)) {
        if moves::may_change(bench, &slip.name) {
            let cures = slip.cures.into_iter().map(|value| [(slip.name.clone(), value)]);
            let mut cured = cures.map(|edit| bench.apply(&trial, edit));
            trial = cured.find(|cured| cured.score > trial.score).unwrap_or(trial);
        }
    }
    trial
}

/// A caution of NCCL's is overridden only when nothing else helps, and only for GPUDirect RDMA.
fn climb(bench: &Bench, mut trial: Rc<Trial>) -> Rc<Trial> {
    loop {
        let is_better = |next: &Rc<Trial>| next.score > trial.score;
        let certain = moves::certain(bench, &trial).into_iter().map(|m| bench.apply(&trial, m));
        let gdr = |trial: &Trial| (trial.score.near_gpus, trial.score.gdr_directions);
        let bold = || {
            let all =
                moves::to_measure(bench, &trial).into_iter().map(|m| bench.apply(&trial, [m]));
            let gains = all.filter(|next| is_better(next) && gdr(next) > gdr(&trial));
            gains.min_by_key(|next| Reverse(gdr(next)))
        };
        match certain.filter(is_better).min_by_key(|next| Reverse(next.score)).or_else(bold) {
            Some(next) => trial = next,
            None => return trial,
        }
    }
}

/// Takes back every change from `origin`, or pair of changes, that the score does not need.
fn trimmed(bench: &Bench, mut trial: Rc<Trial>, origin: &Trial) -> Rc<Trial> {
    loop {
        let names = differences(&trial, origin);
        let steering = names.iter().filter(|name| STEERING.contains(&name.as_str()));
        let groups = names.iter().map(|name| vec![name]).chain(steering.combinations(2));
        let mut smaller = groups.map(|group| bench.revert(&trial, &group, origin));
        match smaller.find(|smaller| smaller.score >= trial.score) {
            Some(smaller) => trial = smaller,
            None => return trial,
        }
    }
}

fn differences(one: &Trial, other: &Trial) -> Vec<String> {
    let names = one.edits.keys().merge(other.edits.keys()).dedup();
    names.filter(|name| one.edits.get(*name) != other.edits.get(*name)).cloned().collect()
}
