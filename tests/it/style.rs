//! Forms that are short at the reader's cost, and that clippy has no lint for.

use std::path::Path;

use syn::visit::{self, Visit};
use syn::{Expr, ExprMethodCall, ItemFn, Local, Pat};

/// What one file has of them.
#[derive(Default)]
struct Findings {
    function: String,
    found: Vec<String>,
}

impl Findings {
    fn of(source: &str) -> Vec<String> {
        let mut findings = Self::default();
        findings.visit_file(&syn::parse_file(source).unwrap());
        findings.found
    }

    fn add(&mut self, advice: &str) {
        self.found.push(format!("{}: {advice}", self.function));
    }
}

impl Visit<'_> for Findings {
    fn visit_item_fn(&mut self, function: &ItemFn) {
        self.function = function.sig.ident.to_string();
        visit::visit_item_fn(self, function);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        self.function = function.sig.ident.to_string();
        visit::visit_impl_item_fn(self, function);
    }

    fn visit_local(&mut self, local: &Local) {
        let is_tuple = local.init.as_ref().is_some_and(|init| matches!(*init.expr, Expr::Tuple(_)));
        if matches!(local.pat, Pat::Tuple(_)) && is_tuple && local.init.as_ref().unwrap().diverge.is_none() {
            self.add("give each binding its own `let`");
        }
        visit::visit_local(self, local);
    }

    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        if let Some(Expr::Closure(closure)) = call.args.first()
            && call.method == "filter"
            && matches!(closure.inputs.first(), Some(Pat::Wild(_)))
        {
            self.add("write `if` for a condition");
        }
        visit::visit_expr_method_call(self, call);
    }
}

#[test]
fn each_form_is_known() {
    let source = "fn f() { let (a, b) = (1, 2); let (c, d) = pair(); x.filter(|_| c).filter(|y| d); }";
    assert_eq!(Findings::of(source), ["f: give each binding its own `let`", "f: write `if` for a condition"]);
}

mod needs_time {
    use super::*;

    #[test]
    fn the_source_has_none() {
        let mut found = Vec::new();
        for entry in walkdir::WalkDir::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")) {
            let path = entry.unwrap().into_path();
            if path.extension().is_some_and(|suffix| suffix == "rs") {
                let findings = Findings::of(&fs_err::read_to_string(&path).unwrap());
                found.extend(findings.iter().map(|finding| format!("{}: {finding}", path.display())));
            }
        }
        assert!(found.is_empty(), "{}", found.join("\n"));
    }
}
