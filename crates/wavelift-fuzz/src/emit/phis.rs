//! The phis of a block, one by one or as the members of one struct.

use std::fmt::Display;

use super::{Writer, define, line};
use crate::program::Ty;

pub(super) struct Phi {
    pub name: String,
    pub ty: Ty,
    /// One for each edge.
    pub inputs: Vec<String>,
}

pub(super) fn plain(name: &str, ty: impl Display, inputs: &[String], sources: &[String]) -> String {
    let entries: Vec<_> = inputs.iter().zip(sources).map(|(input, source)| format!("[ {input}, %{source} ]")).collect();
    format!("  {name} = phi {ty} {}\n", entries.join(", "))
}

/// Adds `code` to the part with this label of a block's text. The first part's label is not in the text.
pub(super) fn insert_before_branch(text: &mut String, label: &str, code: &str) {
    let start = text.find(&format!("\n{label}:\n")).unwrap_or(0);
    let branches = ["  br ", "  switch "].into_iter().filter_map(|word| text[start..].find(word));
    text.insert_str(start + branches.min().expect("a predecessor ends in a branch"), code);
}

impl Writer<'_> {
    /// One phi whose members are the elements of all `phis`, and the code that gives those their names. `add_to_source`
    /// is given the code that builds the input of an edge.
    pub(super) fn struct_phi(
        &mut self,
        phis: &[Phi],
        sources: &[String],
        mut add_to_source: impl FnMut(usize, &str),
    ) -> String {
        let members: Vec<(&Phi, u32)> =
            phis.iter().flat_map(|phi| (0..phi.ty.lanes).map(move |it| (phi, it))).collect();
        let fields: Vec<String> = members.iter().map(|(phi, _)| phi.ty.element().to_string()).collect();
        let (ty, mut inputs) = (format!("{{ {} }}", fields.join(", ")), Vec::<String>::new());
        for (entry, source) in sources.iter().enumerate() {
            if let Some(same) = sources[..entry].iter().position(|earlier| earlier == source) {
                inputs.push(inputs[same].clone());
                continue;
            }
            let mut whole = "undef".to_owned();
            for (field, &(phi, lane)) in members.iter().enumerate() {
                let mut member = phi.inputs[entry].clone();
                if phi.ty.lanes > 1 {
                    member = define!(self, "extractelement {} {member}, i32 {lane}", phi.ty);
                }
                whole = define!(self, "insertvalue {ty} {whole}, {} {member}, {field}", fields[field]);
            }
            inputs.push(whole);
            add_to_source(entry, &std::mem::take(&mut self.text));
        }
        let (whole, mut vector) = (format!("%{}", self.fresh_name("all")), String::new());
        self.text = plain(&whole, &ty, &inputs, sources);
        for (field, &(phi, lane)) in members.iter().enumerate() {
            let mut code = format!("extractvalue {ty} {whole}, {field}");
            if phi.ty.lanes > 1 {
                let (member, below) = (define!(self, "{code}"), if lane == 0 { "undef" } else { &vector });
                code = format!("insertelement {} {below}, {} {member}, i32 {lane}", phi.ty, fields[field]);
            }
            if lane + 1 == phi.ty.lanes {
                line!(self, "{} = {code}", phi.name);
            } else {
                vector = define!(self, "{code}");
            }
        }
        std::mem::take(&mut self.text)
    }
}
