//! Names that the program has only as constants or as types of private modules, read from its source.

use std::{fs, path::Path};

use syn::{
    Attribute, Expr, ExprLit, ImplItem, Item, Lit, Type,
    punctuated::Punctuated,
    token::Comma,
    visit::{self, Visit},
};

use super::Surface;

/// The top-level items of a file, or of every file below a folder.
fn items(path: &Path) -> Vec<Item> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|entry| items(&entry.unwrap().path())).collect();
    }
    let is_code = path.extension().is_some_and(|extension| extension == "rs");
    if is_code { syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap().items } else { Vec::new() }
}

fn text(expression: &Expr) -> Option<String> {
    let Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) = expression else { return None };
    Some(text.value())
}

fn derives_serialize(attributes: &[Attribute]) -> bool {
    let derives = attributes.iter().filter(|attribute| attribute.path().is_ident("derive"));
    derives
        .flat_map(|derive| derive.parse_args_with(Punctuated::<syn::Path, Comma>::parse_terminated).unwrap())
        .any(|name| name.is_ident("Serialize"))
}

/// The constants of `api`: the keys and their fixed values, the headers, and the types of conditions.
fn constants(surface: &mut Surface) {
    for item in items(Path::new("src/api/protocol/keys.rs")) {
        let Item::Const(constant) = item else { continue };
        let kind = |text: &str| if text.contains('/') { "key" } else { "value of a key" };
        surface.extend(text(&constant.expr).map(|text| format!("{} {text}", kind(&text))));
    }
    for item in items(Path::new("src/api")) {
        match item {
            Item::Const(constant) if constant.ident.to_string().ends_with("_HEADER") => {
                surface.extend(text(&constant.expr).map(|name| format!("listener header {name}")));
            }
            Item::Impl(block) if matches!(&*block.self_ty, Type::Path(it) if it.path.is_ident("Condition")) => {
                for item in block.items {
                    let ImplItem::Const(constant) = item else { continue };
                    surface.extend(text(&constant.expr).map(|kind| format!("condition {kind}")));
                }
            }
            _ => {}
        }
    }
}

/// The fields and the choices that the command line's own types add to `--output json`.
fn output(surface: &mut Surface) {
    for item in items(Path::new("src/cli")) {
        match item {
            Item::Struct(it) if derives_serialize(&it.attrs) => {
                surface.extend(it.fields.iter().flat_map(|it| &it.ident).map(|name| format!("output field {name}")));
            }
            Item::Enum(it) if derives_serialize(&it.attrs) => {
                surface.extend(it.variants.iter().map(|it| format!("output choice {}", it.ident)));
            }
            _ => {}
        }
    }
}

/// Collects the variables that the program sets for the commands that it starts.
struct CommandVariables<'a>(&'a mut Surface);

impl Visit<'_> for CommandVariables<'_> {
    fn visit_expr_method_call(&mut self, call: &syn::ExprMethodCall) {
        let name = call.args.first().and_then(text).filter(|_| call.method == "env");
        self.0.extend(name.map(|name| format!("variable of a command ${name}")));
        visit::visit_expr_method_call(self, call);
    }
}

pub fn surface() -> Surface {
    let mut surface = Surface::new();
    constants(&mut surface);
    output(&mut surface);
    for item in items(Path::new("src/exec")) {
        CommandVariables(&mut surface).visit_item(&item);
    }
    surface
}
