//! Tests the rules for leaving the Service on a randomized model of pods, their kubelets and the
//! API server.

use std::collections::BTreeSet;

use sakuin_cluster_store::PodReadiness;

use super::rules::{ServiceView, Step};
use crate::failure_detector::Connectivity;

/// Each object has a version, for compare-and-swap.
type Objects = Vec<(PodReadiness, u32)>;

struct Model {
    objects: Objects,
    /// What each pod's watch has shown it.
    seen: Vec<Objects>,
    is_excluded: Vec<bool>,
    cuts: BTreeSet<(usize, usize)>,
    /// Neither these pods nor their kubelets reach the API server.
    without_api: BTreeSet<usize>,
    random: fastrand::Rng,
}

impl Model {
    fn new(pods: usize, is_ready: bool, seed: u64) -> Self {
        let pod = |n: usize| {
            let name = n.to_string().as_str().into();
            (PodReadiness { name, is_ready, is_running: true, reaches: None }, 0)
        };
        let objects: Objects = (0..pods).map(pod).collect();
        Self {
            seen: vec![objects.clone(); pods],
            objects,
            is_excluded: vec![false; pods],
            cuts: BTreeSet::new(),
            without_api: BTreeSet::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    fn cut_off(&mut self, side: &[usize]) {
        let others = (0..self.objects.len()).filter(|it| !side.contains(it));
        self.cuts.extend(others.flat_map(|other| side.iter().map(move |pod| (*pod, other))));
    }

    fn stop(&mut self, pod: usize) {
        self.cut_off(&[pod]);
        self.without_api.insert(pod);
    }

    fn is_cut(&self, a: usize, b: usize) -> bool {
        self.cuts.contains(&(a, b)) || self.cuts.contains(&(b, a))
    }

    fn view(&mut self, pod: usize) -> ServiceView {
        let connectivity =
            |n| if self.is_cut(pod, n) { Connectivity::Lost } else { Connectivity::Confirmed };
        let all = self.seen[pod].iter().enumerate();
        let peers = all.filter(|(n, _)| *n != pod).map(|(n, it)| (it.0.clone(), connectivity(n)));
        let view =
            ServiceView::new(self.seen[pod][pod].0.clone(), peers.collect(), self.is_excluded[pod]);
        self.is_excluded[pod] = view.is_excluded;
        view
    }

    fn write(&mut self, pod: usize, target: usize, change: impl FnOnce(&mut PodReadiness)) {
        let (object, version) = &mut self.objects[target];
        if self.seen[pod][target].1 == *version {
            change(object);
            *version += 1;
            self.seen[pod][target] = self.objects[target].clone();
        }
    }

    fn act(&mut self, pod: usize) {
        match self.view(pod).next_step() {
            Some(Step::ReportReachable(reaches)) => self.write(pod, pod, |it| it.reaches = reaches),
            Some(Step::MarkNotReady(name)) => {
                self.write(pod, name.as_str().parse().unwrap(), |it| {
                    (it.is_ready, it.is_running) = (false, false);
                })
            }
            None => {}
        }
    }

    /// A probe must fail for seconds, in which the pod hears from the API server and reports.
    fn probe(&mut self, pod: usize) {
        self.seen[pod] = self.objects.clone();
        self.act(pod);
        let is_ready = !self.view(pod).is_cut_off();
        let (object, version) = &mut self.objects[pod];
        *version += u32::from((object.is_ready, object.is_running) != (is_ready, true));
        (object.is_ready, object.is_running) = (is_ready, true);
    }

    /// Takes steps in any order, and requires after each that these pods and at least one be ready.
    fn run(&mut self, staying: &[usize]) -> Vec<usize> {
        for _ in 0..600 {
            let (pod, had_any) =
                (self.random.usize(..self.objects.len()), !self.ready().is_empty());
            match self.random.u8(..10) {
                _ if self.without_api.contains(&pod) => {}
                0 => self.probe(pod),
                1..4 => self.seen[pod] = self.objects.clone(),
                _ => self.act(pod),
            }
            let ready = self.ready();
            assert!(!had_any || !ready.is_empty(), "the Service is empty: {:?}", self.cuts);
            assert!(staying.iter().all(|it| ready.contains(it)), "{ready:?}: {:?}", self.cuts);
        }
        self.ready()
    }

    fn ready(&self) -> Vec<usize> {
        (0..self.objects.len()).filter(|n| self.objects[*n].0.is_ready).collect()
    }

    fn expect_recovery(&mut self) {
        (self.cuts, self.without_api) = Default::default();
        assert_eq!(self.run(&[]).len(), self.objects.len());
        assert!(self.objects.iter().all(|it| it.0.reaches.is_none()));
    }
}

fn all_but(pods: usize, pod: usize) -> Vec<usize> {
    (0..pods).filter(|it| *it != pod).collect()
}

#[test]
fn stopped_pods_leave_one_after_another_down_to_the_last_and_return() {
    for seed in 0..20 {
        let mut model = Model::new(4, true, seed);
        for pod in 0..3 {
            model.stop(pod);
            let rest: Vec<_> = (pod + 1..4).collect();
            assert_eq!(model.run(&rest), rest);
        }
        model.expect_recovery();
    }
}

#[test]
fn a_pod_that_is_cut_off_from_its_peers_leaves_and_removes_no_other() {
    for (pods, seed) in (3..6).flat_map(|pods| (0..20).map(move |seed| (pods, seed))) {
        let (mut model, pod) = (Model::new(pods, true, seed), seed as usize % pods);
        model.cut_off(&[pod]);
        assert_eq!(model.run(&all_but(pods, pod)), all_but(pods, pod));
        model.expect_recovery();
    }
}

#[test]
fn a_survivor_stays_and_removes_the_others_only_if_they_are_no_majority() {
    for (pods, left) in [(3, vec![0, 1, 2]), (4, vec![2, 3])] {
        let mut model = Model::new(pods, true, 0);
        model.stop(0);
        model.stop(1);
        assert_eq!(model.run(&[2]), left);
    }
}

#[test]
fn a_new_pod_that_cannot_talk_to_the_others_never_becomes_ready() {
    for pods in 2..5 {
        let mut model = Model::new(pods, true, 0);
        model.objects[0].0.is_ready = false;
        model.seen.fill(model.objects.clone());
        model.cut_off(&[0]);
        assert_eq!(model.run(&all_but(pods, 0)), all_but(pods, 0));
        assert_eq!(model.objects[0].1, 0, "it was ready for a moment");
    }
}

#[test]
fn under_any_cuts_some_pods_are_ready_and_those_can_talk_to_each_other() {
    for seed in 0..300 {
        let pods = 1 + seed as usize % 5;
        let mut model = Model::new(pods, seed % 2 == 0, seed);
        for _ in 0..model.random.usize(..=pods * 2) {
            model.cuts.insert((model.random.usize(..pods), model.random.usize(..pods)));
        }
        let ready = model.run(&[]);
        let can_talk = |a: &usize| ready.iter().all(|b| a == b || !model.is_cut(*a, *b));
        assert!(!ready.is_empty() && ready.iter().all(can_talk), "seed {seed}: {ready:?}");
        model.expect_recovery();
    }
}
