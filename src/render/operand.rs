//! The words for why an operand names no object. Each says what to type instead.

use std::fmt;

use crate::report::operand::{Hazard, OperandError};

impl fmt::Display for OperandError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotOneAddress(text) => write!(
                out,
                "`{text}` is not one address; outside a debugger, give a single address or a \
                 global's name"
            ),
            Self::BadHexadecimal(text) => {
                write!(out, "`{text}` is not a hexadecimal address of at most 16 digits")
            }
            Self::AmbiguousBase { text, hexadecimal, decimal } => write!(
                out,
                "{text} could be decimal or hexadecimal; write {hexadecimal} or {decimal}"
            ),
            Self::AmbiguousGlobal { name, globals } => {
                let listed: Vec<_> = globals
                    .iter()
                    .map(|global| format!("{} at {}", global.name, global.address))
                    .collect();
                let listed = listed.join(", ");
                write!(out, "several globals are called {name}; give one's address: {listed}")
            }
            Self::IsFile(text) => write!(
                out,
                "{text} is a file, not an object; name an object too, and a program with --exe"
            ),
            Self::Harmful { text, expansion, hazard } => {
                write!(out, "`{text}` ")?;
                if let Some(expansion) = expansion {
                    write!(out, "expands to `{expansion}`, and so ")?;
                }
                out.write_str(match hazard {
                    Hazard::Assigns => "would change the program, which vtbl never does",
                    Hazard::Calls => "would call a function, which vtbl never does",
                    Hazard::NoExpression => {
                        "is more than an expression and might change the program, which vtbl \
                         never does"
                    }
                })
            }
            Self::NotFound(text) => write!(
                out,
                "`{text}` is neither an address nor a global's name; for an expression, use `vtbl \
                 gdb` or `vtbl lldb`"
            ),
        }
    }
}
