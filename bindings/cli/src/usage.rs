//! Prints clap's help and errors. An error quotes the argument at fault, which may be a URL.

use clap::error::{ContextKind, ContextValue};

use crate::exit;
use crate::output::{self, escape};

pub(crate) fn report(mut error: clap::Error) -> u8 {
    if !error.use_stderr() {
        let printed = output::print(&error.to_string());
        return printed.map_or_else(|failure| failure.report(false), |_| exit::OK);
    }
    for kind in [ContextKind::InvalidArg, ContextKind::InvalidValue, ContextKind::InvalidSubcommand]
    {
        if let Some(ContextValue::String(quoted)) = error.get(kind)
            && let safe = make_safe(quoted)
            && safe != *quoted
        {
            error.insert(kind, ContextValue::String(safe));
            // The tips quote it again.
            error.remove(ContextKind::Suggested);
        }
    }
    output::eprint(&error.to_string());
    exit::USAGE
}

fn make_safe(argument: &str) -> String {
    let may_hold_a_secret =
        argument.contains([':', '@']) || argument.to_lowercase().contains("password=");
    if may_hold_a_secret { "(hidden: it may hold a password)".to_owned() } else { escape(argument) }
}
