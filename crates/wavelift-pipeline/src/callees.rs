//! Takes all functions through passes, callees first, so that `learn-callees` can tell each call what it destroys.
//!
//! A call learns the [`Footprint`] of its callee if no linker can replace that or anything that it calls, and none of
//! those recurses or calls through a pointer. Any other call keeps to the calling convention.
//!
//! Threads take the functions in one order, and one that needs a footprint waits for it. Its callee was taken earlier, so
//! no wait is forever, and the code does not depend on the threads. A run that stops early finishes a copy of each
//! callee, so that going on from its text gives the same bytes.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use wavelift_graph::Components;
use wavelift_ir::{Error, Module, parallel};
use wavelift_lower::ModulePlan;
use wavelift_mir::context::Footprint;

use crate::function::{Body, located, run_passes};
use crate::passes::{Form, Pass};
use crate::stopwatch::Stopwatch;

/// A run of passes over the functions of a plan.
pub(crate) struct Run<'a> {
    pub module: &'a Module,
    pub plan: &'a ModulePlan,
    pub passes: &'a [Pass],
    pub verifies: bool,
    pub jobs: usize,
}

/// Where callers wait for a function's footprint. It is `None` if the function does not compile.
type Awaited = OnceLock<Option<Footprint>>;

/// Lets the callers of a function go on, however its compile ends.
struct Release<'a>(Option<&'a Awaited>);

impl Drop for Release<'_> {
    fn drop(&mut self) {
        self.0.inspect(|awaited| _ = awaited.set(None));
    }
}

impl Run<'_> {
    /// `start` gives each function by its index in the plan, unless the input lacks it. The results are in that order.
    pub fn all(
        &self,
        watch: &mut Stopwatch,
        start: impl Fn(usize) -> Result<Option<Body>, Error> + Sync,
    ) -> Result<Vec<Body>, Error> {
        let (order, awaited) = self.schedule();
        let mut done = parallel::try_map(&order, self.jobs, |&index| {
            let (_release, mut watch) = (Release(awaited.get(&index)), watch.fork());
            let body = start(index)?.map(|body| self.one(index, body, &awaited, &mut watch)).transpose();
            Ok::<_, Error>((index, body.map_err(located(self.module, &self.plan.functions[index]))?, watch))
        })?;
        done.sort_by_key(|&(index, ..)| index);
        let join = |(_, body, fork)| {
            watch.join(fork);
            body
        };
        Ok(done.into_iter().filter_map(join).collect())
    }

    /// The order of the functions, and those whose footprints their callers learn.
    fn schedule(&self) -> (Vec<usize>, FxHashMap<usize, Awaited>) {
        let functions = &self.plan.functions;
        let (mut order, mut awaited) = (Vec::from_iter(0..functions.len()), FxHashMap::default());
        if !self.passes.contains(&Pass::LEARN_CALLEES) || functions.iter().all(|it| it.callees.is_empty()) {
            return (order, awaited);
        }
        let callees = |index: usize| functions[index].callees.iter().map(|&callee| callee as usize);
        // The longest chain of waits below each function, and whether its footprint can be known.
        let (mut heights, mut is_knowable) = (vec![0; functions.len()], vec![false; functions.len()]);
        let is_replaceable = self.plan.replaceable_functions(self.module);
        let components = Components::new(&wavelift_graph::from_fn(functions.len(), callees), 0..functions.len());
        for &index in components.iter().flatten() {
            for callee in callees(index).filter(|&callee| is_knowable[callee]) {
                heights[index] = heights[index].max(heights[callee] + 1);
                awaited.entry(callee).or_default();
            }
            // Each member of a cycle calls one that is still to come, or one that did so.
            is_knowable[index] = !is_replaceable[index]
                && !functions[index].calls_unknown
                && callees(index).all(|callee| is_knowable[callee]);
        }
        order.sort_by_key(|&index| (heights[index], !awaited.contains_key(&index)));
        (order, awaited)
    }

    fn one(
        &self,
        index: usize,
        body: Body,
        awaited: &FxHashMap<usize, Awaited>,
        watch: &mut Stopwatch,
    ) -> Result<Body, wavelift_mir::Error> {
        let Some(learning) = self.passes.iter().position(|&pass| pass == Pass::LEARN_CALLEES) else {
            return run_passes(body, self.passes, self.verifies, watch);
        };
        let mut body = run_passes(body, &self.passes[..learning], self.verifies, watch)?;
        let callees = &self.plan.functions[index].callees;
        let known = |&callee: &u32| {
            Some((self.plan.functions[callee as usize].symbol, (*awaited.get(&(callee as usize))?.wait())?))
        };
        let known: FxHashMap<_, _> = callees.iter().filter_map(known).collect();
        if let Body::Virtual(function) = &mut body {
            for constraints in function.context.constraints.values_mut() {
                constraints.footprint = constraints.callee.and_then(|callee| known.get(&callee).copied());
            }
        }
        let body = run_passes(body, &self.passes[learning..], self.verifies, watch)?;
        if let Some(own) = awaited.get(&index).filter(|_| known.len() == callees.len()) {
            _ = own.set(self.footprint(&body).map(|own| known.into_values().fold(own, Footprint::join)));
        }
        Ok(body)
    }

    /// The registers that a function will use itself when all passes have run.
    fn footprint(&self, body: &Body) -> Option<Footprint> {
        let copy = match body {
            Body::Encoded(function) => return Some(function.usage.footprint()),
            Body::Virtual(function) => Body::Virtual(function.clone()),
            Body::Physical(function) => Body::Physical(function.clone()),
            Body::Lir(_) => return None,
        };
        let rest: Vec<Pass> = self.passes.last()?.up_to(Pass::last_in(Form::Mir)).collect();
        match run_passes(copy, &rest, self.verifies, &mut Stopwatch::default()) {
            Ok(Body::Physical(function)) => Some(function.usage.footprint()),
            _ => None,
        }
    }
}
