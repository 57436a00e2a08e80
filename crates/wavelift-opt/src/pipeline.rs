//! The passes, in order.
//!
//! A step that can make work for an earlier one is repeated while it changes something, but only a fixed number of
//! times, so the whole stays near-linear.

use wavelift_ir::{Error, Global, Module};

use crate::Options;
use crate::driver::{ATTRIBUTES, Driver, INLINE, Pass};
use crate::function::Function;
use crate::passes::attributes::drop_optnone;
use crate::passes::dead_symbols::remove_dead_symbols;
use crate::passes::{
    address_spaces, alignment, bounds, dead_code, if_convert, narrow, pack_early, promote, rotate, simplify,
    simplify_cfg, split_aggregates, split_allocas, unroll,
};

const SPLIT_ALLOCAS: Pass = ("split-allocas", split_allocas::split_allocas);
const SPLIT_AGGREGATES: Pass = ("split-aggregates", split_aggregates::split_aggregates);
const NARROW: Pass = ("narrow", narrow::narrow);
const PROMOTE: Pass = ("promote", promote::promote);
const SIMPLIFY: Pass = ("simplify", simplify::simplify);
const DEAD_CODE: Pass = ("dead-code", dead_code::remove_dead_code);
const SIMPLIFY_CFG: Pass = ("simplify-cfg", simplify_cfg::simplify_cfg);
const IF_CONVERT: Pass = ("if-convert", if_convert::if_convert);
const MERGE_BRANCHES: Pass = ("merge-branches", if_convert::merge_branches);
const ADDRESS_SPACES: Pass = ("address-spaces", address_spaces::infer_address_spaces);
const ROTATE: Pass = ("rotate", rotate::rotate);
const UNROLL: Pass = ("unroll", unroll::unroll_fully);
const UNROLL_PARTLY: Pass = ("unroll-partly", unroll::unroll_partly);
const BOUNDS: Pass = ("bounds", bounds::use_bounds);
const PACK_EARLY: Pass = ("pack-early", pack_early::pack_early);
const ALIGNMENT: Pass = ("alignment", alignment::raise_alignment);
const DEAD_SYMBOLS: &str = "dead-symbols";

/// How many levels of pointers to allocas, of calls through arguments, of nested `if`s and of nested loops are undone.
const ROUNDS: usize = 5;

/// Optimizes a verified module. `finished` is told the name of each pass as it ends.
///
/// # Errors
/// Only with [`Options::verify`], if a pass has broken the IR.
pub fn optimize(module: &mut Module, options: &Options, finished: &mut dyn FnMut(&'static str)) -> Result<(), Error> {
    remove_dead_symbols(module);
    let (mut driver, levels) = Driver::new(module, options, finished);
    for level in &levels {
        level.iter().for_each(|&global| drop_optnone(module, global));
        driver.work_on(module, level, |driver, f| {
            driver.simplify_function(f)?;
            if f.is_kernel() {
                driver.finish_function(f)?;
            }
            driver.close(f);
            Ok(())
        })?;
    }
    // Other functions are finished only now, so that no copy of one has its loops partly unrolled too early.
    remove_dead_symbols(module);
    let remaining = module.functions().filter(|(_, it)| !it.is_kernel() && it.body.is_some());
    let remaining: Vec<Global> = remaining.map(|(global, _)| global).collect();
    driver.work_on(module, &remaining, |driver, f| driver.finish_function(f).map(|()| f.store()))?;
    (driver.finished)(DEAD_SYMBOLS);
    if options.verify { wavelift_ir::verify(module) } else { Ok(()) }
}

impl Driver<'_> {
    /// What makes a function smaller or plainer, before its callers get copies of it.
    fn simplify_function(&mut self, f: &mut Function<'_>) -> Result<(), Error> {
        if self.run(f, SPLIT_AGGREGATES)? {
            self.run(f, DEAD_CODE)?;
        }
        // Calls that cannot run go before any is inlined.
        self.remove_allocas(f)?;
        // What a second sweep would find can wait for the one after `rotate`.
        if self.sweep(f)? {
            self.tidy(f)?;
        }
        for _ in 0..ROUNDS {
            if !self.inline(f)? {
                break;
            }
            self.remove_allocas(f)?;
            self.tidy(f)?;
        }
        if self.run(f, ADDRESS_SPACES)? {
            self.tidy(f)?;
        }
        for _ in 0..ROUNDS {
            if self.run(f, ROTATE)? || f.is_unsettled {
                self.tidy(f)?;
            }
            if !self.run(f, UNROLL)? {
                break;
            }
            self.tidy(f)?;
            if self.remove_allocas(f)? {
                self.run(f, ADDRESS_SPACES)?;
                self.tidy(f)?;
            }
        }
        Ok(())
    }

    /// What shapes a function for the back end.
    fn finish_function(&mut self, f: &mut Function<'_>) -> Result<(), Error> {
        if self.run(f, UNROLL_PARTLY)? {
            self.tidy(f)?;
        }
        if self.run(f, NARROW)? | self.run(f, BOUNDS)? {
            self.tidy(f)?;
        }
        self.run(f, ALIGNMENT)?;
        self.run(f, PACK_EARLY)?;
        for _ in 0..ROUNDS {
            if !self.run(f, MERGE_BRANCHES)? {
                break;
            }
            self.tidy(f)?;
        }
        Ok(())
    }

    fn remove_allocas(&mut self, f: &mut Function<'_>) -> Result<bool, Error> {
        for round in 0..ROUNDS {
            if !(self.run(f, SPLIT_ALLOCAS)? | self.run(f, PROMOTE)?) {
                return Ok(round > 0);
            }
            self.run(f, SIMPLIFY)?;
            self.run(f, DEAD_CODE)?;
        }
        Ok(true)
    }

    fn tidy(&mut self, f: &mut Function<'_>) -> Result<(), Error> {
        for _ in 0..ROUNDS {
            if !(self.sweep(f)? || f.is_unsettled) {
                break;
            }
        }
        Ok(())
    }

    /// Returns whether it has left new selects to simplify.
    fn sweep(&mut self, f: &mut Function<'_>) -> Result<bool, Error> {
        self.run(f, SIMPLIFY)?;
        self.run(f, DEAD_CODE)?;
        for _ in 0..ROUNDS {
            if !self.run(f, SIMPLIFY_CFG)? {
                break;
            }
        }
        self.run(f, IF_CONVERT)
    }
}

/// Runs just the pass `attributes`, which changes no code. `code_object_version` is as in [`Options`].
pub fn infer_attributes(module: &mut Module, code_object_version: Option<u8>) {
    let mut ignore = |_| {};
    let (mut driver, levels) = Driver::new(module, &Options { code_object_version, ..Options::default() }, &mut ignore);
    for global in levels.concat() {
        // Opening a function takes its body and strips some metadata, so it gets the original back.
        let body = module[global].body().cloned();
        let inferred = driver.work_on(module, &[global], |driver, f| {
            driver.infer(f);
            Ok(())
        });
        debug_assert!(inferred.is_ok());
        if let Some(function) = module[global].function_mut() {
            function.body = body;
        }
    }
}

/// Runs just the passes with these names on each function, callees first, and verifies after each.
///
/// # Errors
/// If a name is unknown, or a pass has broken the IR.
pub fn run_passes(module: &mut Module, names: &[&str]) -> Result<(), Error> {
    const ALL: [Pass; 16] = [
        PACK_EARLY,
        SPLIT_AGGREGATES,
        NARROW,
        BOUNDS,
        ALIGNMENT,
        SPLIT_ALLOCAS,
        PROMOTE,
        SIMPLIFY,
        DEAD_CODE,
        SIMPLIFY_CFG,
        IF_CONVERT,
        MERGE_BRANCHES,
        ADDRESS_SPACES,
        ROTATE,
        UNROLL,
        UNROLL_PARTLY,
    ];
    let mut ignore = |_| {};
    let (mut driver, levels) = Driver::new(module, &Options { verify: true, ..Options::default() }, &mut ignore);
    driver.work_on(module, &levels.concat(), |driver, f| {
        for &name in names {
            match ALL.iter().find(|pass| pass.0 == name) {
                Some(&pass) => drop(driver.run(f, pass)?),
                None if name == INLINE => drop(driver.inline(f)?),
                None if name == ATTRIBUTES => driver.infer(f),
                None if name == DEAD_SYMBOLS => {}
                None => return Err(Error::in_module(f.module, format_args!("there is no pass {name:?}"))),
            }
        }
        driver.offer(f);
        Ok(())
    })?;
    if names.contains(&DEAD_SYMBOLS) {
        remove_dead_symbols(module);
    }
    wavelift_ir::verify(module)
}
