//! Every row of LLVM's encodings, in both directions.

use std::fs;

use wavelift_isa::{Error, Isa};

use crate::{PROCESSORS, assemble, hex, isa, unhex};

fn check(isa: Isa, code: &str, text: &str) -> Result<(), Error> {
    let same = |ours: &str, theirs| if ours == theirs { Ok(()) } else { Err(Error::at(0, format!("we have {ours}"))) };
    let decoded = isa.decode(&unhex(code))?;
    same(&isa.display(&decoded.insts()).to_string(), text)?;
    let mut bytes = Vec::new();
    isa.encode(&decoded.insts(), &mut bytes)?;
    same(&hex(&bytes), code)?;
    assert_eq!(decoded.size, bytes.len(), "{text}");
    same(&assemble(isa, text)?, code)?;
    match decoded.second {
        Some(y) => isa.validate_dual(&decoded.first, &y),
        None => isa.validate(&decoded.first),
    }
}

#[test]
#[ignore = "needs ../shared"]
fn shared_encodings_round_trip() {
    let mut failures = Vec::new();
    for processor in PROCESSORS {
        let path = format!("{}/../../../shared/encodings/{processor}.tsv", env!("CARGO_MANIFEST_DIR"));
        let table = fs::read_to_string(path).unwrap();
        for (code, text) in table.lines().map(|line| line.split_once('\t').unwrap()) {
            // LLVM puts two blanks before the modifiers of an instruction without operands.
            if let Err(error) = check(isa(processor), code, &text.replace("  ", " ")) {
                failures.push(format!("{processor} {code} {text} => {error}"));
            }
        }
    }
    assert!(failures.is_empty(), "{} rows differ:\n{}", failures.len(), failures.join("\n"));
}
