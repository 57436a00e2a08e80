//! A function on its way through the passes, with what has been worked out about it so far.

use cranelift_entity::EntityRef;
use wavelift_mir::{Error, Origin};

use crate::cfg::{self, Cfg, MAX_NESTING};
use crate::dead_code::{Uses, remove_dead_code};
use crate::uniformity::{Level, Uniformity, isolate_loop_results};
use crate::verify::{self, Fault};
use crate::{Function, Value};

/// A function and its analyses. One that is missing is made when a pass asks for it. They are boxed since each
/// pass takes the unit by value.
#[derive(Clone)]
pub struct Unit {
    function: Box<Function>,
    /// If it is normalized.
    cfg: Option<Box<Cfg>>,
    uniformity: Option<Box<Uniformity>>,
    /// As last counted. An old count may cost a fusion, but makes no code wrong.
    uses: Option<Uses>,
}

/// A normalized function with all its analyses.
pub struct Prepared {
    /// Its code.
    pub function: Box<Function>,
    /// Its loops and regions.
    pub cfg: Box<Cfg>,
    /// Which of its values and branches are divergent.
    pub uniformity: Box<Uniformity>,
    /// How often each value is used.
    pub uses: Uses,
}

/// How far a function that was written down had come.
pub enum Stage {
    /// Its control flow may have any shape.
    Lowered,
    /// Its blocks are in the shape and order that [`crate::cfg`] describes.
    Normalized,
    /// Its uniformity was known too, and these values vary more than their operands now show.
    Analysed(Vec<(Value, Level)>),
}

impl Unit {
    /// A function about which nothing is known yet.
    pub fn new(function: Function) -> Self {
        Self { function: Box::new(function), cfg: None, uniformity: None, uses: None }
    }

    /// A function that anyone may have written, with the analyses of its stage.
    ///
    /// # Errors
    /// If it breaks a rule of LIR, or of that stage.
    pub fn checked(mut function: Function, stage: Stage) -> Result<Self, Fault> {
        let cfg = verify::structure(&function, !matches!(stage, Stage::Lowered))?;
        let mut uniformity = None;
        if let (Stage::Analysed(raised), Some(cfg)) = (stage, &cfg) {
            let mut levels = vec![Level::Scalar; function.insts.len()];
            raised.into_iter().for_each(|(value, level)| levels[value.index()] = level);
            let found = uniformity.insert(Uniformity::at_least(&function, cfg, levels));
            isolate_loop_results(&mut function, cfg, found);
        }
        verify::levels(&function, uniformity.as_ref())?;
        Ok(Self { cfg: cfg.map(Box::new), uniformity: uniformity.map(Box::new), ..Self::new(function) })
    }

    /// Checks the function, and that the shape kept with it is its own.
    ///
    /// # Errors
    /// For the first rule that it breaks.
    pub fn verify(&self) -> Result<(), Fault> {
        if let (Some(found), Some(kept)) = (verify::structure(&self.function, self.cfg.is_some())?, &self.cfg) {
            verify::same_shape(&found, kept)?;
        }
        verify::levels(&self.function, self.uniformity())
    }

    /// Its code.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// Its loops and regions, if it is normalized.
    pub fn cfg(&self) -> Option<&Cfg> {
        self.cfg.as_deref()
    }

    /// Its uniformity, if that is known.
    pub fn uniformity(&self) -> Option<&Uniformity> {
        self.uniformity.as_deref()
    }

    pub(crate) fn into_function(self) -> Function {
        *self.function
    }

    /// Runs a pass that needs and keeps a normalized function, and knows nothing of uniformity.
    pub(crate) fn reshape(mut self, pass: impl FnOnce(&mut Function, &Cfg)) -> Result<Self, Error> {
        let cfg = self.take_cfg()?;
        pass(&mut self.function, &cfg);
        Ok(Self { cfg: Some(cfg), uniformity: None, ..self })
    }

    /// Runs a pass that only removes values, and counts the uses of the rest.
    pub(crate) fn count_uses(mut self, pass: fn(&mut Function, &Cfg) -> Uses) -> Result<Self, Error> {
        let cfg = self.take_cfg()?;
        let uses = pass(&mut self.function, &cfg);
        Ok(Self { cfg: Some(cfg), uses: Some(uses), ..self })
    }

    pub(crate) fn analysed(mut self) -> Result<Prepared, Error> {
        let cfg = self.take_cfg()?;
        let mut function = self.function;
        let uniformity = self.uniformity.unwrap_or_else(|| {
            let mut uniformity = Uniformity::of(&function, &cfg);
            isolate_loop_results(&mut function, &cfg, &mut uniformity);
            Box::new(uniformity)
        });
        let uses = self.uses.unwrap_or_else(|| remove_dead_code(&mut function, &cfg));
        Ok(Prepared { function, cfg, uniformity, uses })
    }

    fn take_cfg(&mut self) -> Result<Box<Cfg>, Error> {
        if let Some(cfg) = self.cfg.take() {
            return Ok(cfg);
        }
        let cfg = cfg::normalize(&mut self.function);
        let depth = cfg.loops.values().map(|each| each.depth.into()).max().unwrap_or(0);
        check_limit(depth, MAX_NESTING, "loops inside one another")?;
        Ok(Box::new(cfg))
    }
}

impl Prepared {
    /// What is left after a pass has added blocks.
    pub(crate) fn with_new_blocks(self) -> Unit {
        Unit { function: self.function, cfg: None, uniformity: None, uses: Some(self.uses) }
    }
}

impl From<Prepared> for Unit {
    fn from(Prepared { function, cfg, uniformity, uses }: Prepared) -> Self {
        Self { function, cfg: Some(cfg), uniformity: Some(uniformity), uses: Some(uses) }
    }
}

/// Refuses a function that has more than `limit` of `what`.
pub fn check_limit(count: usize, limit: usize, what: &str) -> Result<(), Error> {
    if count > limit {
        let message = format!("it has {count} {what}, but the limit is {limit}");
        return Err(Error { origin: Origin::NONE, message });
    }
    Ok(())
}
