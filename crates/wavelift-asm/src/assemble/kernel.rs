//! Kernel descriptors and metadata.

use wavelift_isa::Error;
use wavelift_isa::syntax::{Comments, Cursor, Expr, Location};
use wavelift_object::metadata::{Metadata, yaml};
use wavelift_object::{KernelDescriptor, KernelDirectives, SymbolKind, Visibility};

use super::Assembler;
use super::error::{Fault, Origin};
use super::source::Source;

/// An `.amdhsa_kernel` block. Its values may use symbols that come later, as those of callees do in llc's output.
pub(super) struct Kernel {
    pub origin: Origin,
    entry: usize,
    descriptor: usize,
    at: Location,
    directives: Vec<(String, Expr, Origin)>,
}

impl Assembler {
    /// Reads the operands of the directive at `start`.
    pub(super) fn kernel_directive(&mut self, start: Cursor, cursor: &mut Cursor) -> Result<(), Error> {
        let (name, origin) = (start.peek_word(), self.origin);
        match name {
            ".amdhsa_kernel" => {
                let name = cursor.name()?;
                self.align(&start, KernelDescriptor::SIZE as u64, Some(&[0]), u64::MAX)?;
                let (entry, at) = (self.symbols.number(&name, origin), self.here());
                let descriptor = self.symbols.define_label(&format!("{name}.kd"), at, origin);
                let descriptor = descriptor.map_err(|message| start.error(message))?;
                self.bytes(&start)?.extend([0; KernelDescriptor::SIZE]);
                self.kernels.push(Kernel { origin, entry, descriptor, at, directives: Vec::new() });
                self.in_kernel = true;
            }
            _ if !self.in_kernel => return Err(start.error(format!("{name} is outside an .amdhsa_kernel block"))),
            ".end_amdhsa_kernel" => self.in_kernel = false,
            _ => {
                let value = Expr::parse(cursor, self)?;
                let Some(kernel) = self.kernels.last_mut() else { return Ok(()) };
                // Zero suits every directive, so only a name that is wrong can fail here.
                let mut probe = KernelDirectives::new(&self.isa.subtarget(), self.version);
                if let Err(error @ wavelift_object::DirectiveError::Unknown { .. }) = probe.apply(name, 0) {
                    return Err(start.error(error.to_string()));
                } else if kernel.directives.iter().any(|earlier| earlier.0 == name) {
                    return Err(start.error(format!("{name} is given twice")));
                }
                kernel.directives.push((name.to_owned(), value, origin));
            }
        }
        Ok(())
    }

    /// Writes a kernel's descriptor and describes its symbols. Returns its place, the entry's symbol and its own.
    pub(super) fn finish_kernel(&mut self, kernel: Kernel) -> Result<(Location, usize, usize), Fault> {
        let mut directives = KernelDirectives::new(&self.isa.subtarget(), self.version);
        for (name, expr, origin) in &kernel.directives {
            let value = self.symbols.constant(expr).map_err(|message| origin.fault(message))?;
            directives.apply(name, value).map_err(|error| origin.fault(error))?;
        }
        let descriptor = directives.finish().map_err(|error| kernel.origin.fault(error))?;
        let bytes = &mut self.sections[kernel.at.section].data[kernel.at.offset as usize..];
        bytes[..KernelDescriptor::SIZE].copy_from_slice(&descriptor.to_bytes());

        let location = self.symbols.value(kernel.entry).as_location();
        let entry = &mut self.symbols.all[kernel.entry];
        if let Some(location) = location {
            // The hardware drops the low eight bits of the entry point.
            if !location.offset.is_multiple_of(KernelDescriptor::ENTRY_ALIGN) {
                return Err(entry.origin.fault("a kernel must start at a multiple of 256 bytes; add .p2align 8"));
            }
            let section = &mut self.sections[location.section];
            section.align = section.align.max(KernelDescriptor::ENTRY_ALIGN);
        }
        let (binding, visibility) = (entry.binding, entry.visibility);
        // The distance from the descriptor is fixed when linking, so nothing may take the entry's place.
        entry.visibility = visibility.or(Some(Visibility::Protected));
        let symbol = &mut self.symbols.all[kernel.descriptor];
        (symbol.binding, symbol.visibility) = (symbol.binding.or(binding), symbol.visibility.or(visibility));
        symbol.kind = SymbolKind::Object;
        Ok((kernel.at, kernel.entry, kernel.descriptor))
    }

    /// Reads the lines that follow `.amdgpu_metadata`.
    pub(super) fn metadata(&mut self, source: &mut Source) -> Result<(), Fault> {
        let (mut text, mut origins) = (String::new(), Vec::new());
        loop {
            let (line, origin) =
                source.next_line().ok_or_else(|| self.origin.fault(".end_amdgpu_metadata is missing"))?;
            origins.push(origin);
            if Comments::default().strip(&line).trim() == ".end_amdgpu_metadata" {
                break;
            }
            let is_comment = [";", "//"].iter().any(|start| line.trim_start().starts_with(start));
            text.extend([if is_comment { "" } else { &line }, "\n"]);
        }
        let note = yaml::to_msgpack(&text).map_err(|error| {
            let origin = origins.get(error.line.saturating_sub(1)).unwrap_or(&self.origin);
            origin.at(error.column.saturating_sub(1)).fault(error.message)
        })?;
        let loadable = Metadata::from_msgpack(&note).and_then(|metadata| metadata.check_loadable());
        loadable.map_err(|error| self.origin.fault(error))?;
        match self.metadata.replace(note) {
            Some(_) => Err(self.origin.fault("a code object has only one .amdgpu_metadata block")),
            None => Ok(()),
        }
    }
}
