//! Reads a crate into modules: the names that each one binds, and the paths that it mentions.

use std::collections::BTreeMap;

use proc_macro2::{Delimiter, Group, Spacing, TokenStream, TokenTree};

/// The text of each file, by its path from the checkout.
pub type Sources = BTreeMap<String, String>;

/// An index into the modules of a crate.
pub type ModuleId = usize;
pub const ROOT: ModuleId = 0;

/// Stands for a macro's variable in a path. It matches every module that has no `mod` line.
const VARIABLE: &str = "$";
/// The last segment of a glob, and the name that the glob is bound to.
pub const GLOB: &str = "*";

#[derive(Default)]
pub struct Module {
    pub file: String,
    pub parent: Option<ModuleId>,
    pub is_test: bool,
    pub bindings: Vec<Binding>,
    /// Each path with its line.
    pub mentions: Vec<(Vec<String>, usize)>,
    /// Where the files of its children are.
    folder: String,
}

#[derive(Clone)]
pub struct Binding {
    /// A macro is bound twice: as `name` for paths, and as `name!` for the text below it.
    pub name: String,
    pub is_public: bool,
    pub meaning: Meaning,
}

#[derive(Clone)]
pub enum Meaning {
    Module(ModuleId),
    /// An item, and the module that defines it.
    Item(ModuleId),
    Use(Vec<String>),
}

/// The modules of the crate whose root is the file `root`.
pub fn modules(sources: &Sources, root: &str) -> Vec<Module> {
    let mut parser = Parser { sources, modules: Vec::new() };
    parser.read_file(root, folder_of(root), None, false);

    // A macro may write `mod` lines, so each file that is left is a module by its path.
    let mut files: Vec<_> = sources.keys().map(|file| (module_path(file), file)).collect();
    files.sort();
    for (path, file) in files {
        if parser.modules.iter().any(|module| module.file == *file) {
            continue;
        }
        let (folder, name) = path.rsplit_once('/').unwrap();
        let parent = parser.modules.iter().position(|it| it.folder == folder).unwrap_or(ROOT);
        let child = parser.read_file(file, path, Some(parent), parser.modules[parent].is_test);
        parser.bind(parent, name, true, Meaning::Module(child));
        parser.bind(parent, VARIABLE, true, Meaning::Module(child));
    }
    parser.modules
}

/// What stands before an item's keyword.
#[derive(Default)]
struct Prefix {
    is_public: bool,
    /// Each attribute without its brackets and spaces.
    attributes: Vec<String>,
}

impl Prefix {
    fn has(&self, start: &str) -> bool {
        self.attributes.iter().any(|attribute| attribute.starts_with(start))
    }

    /// The values of `#[path]` and `#[cfg_attr(.., path)]`.
    fn paths(&self) -> impl Iterator<Item = &str> {
        self.attributes.iter().filter_map(|attribute| {
            let plain = attribute.strip_prefix("path=\"");
            plain.or_else(|| Some(attribute.split_once(",path=\"")?.1))?.split('"').next()
        })
    }
}

struct Parser<'a> {
    sources: &'a Sources,
    modules: Vec<Module>,
}

impl Parser<'_> {
    fn add(&mut self, file: &str, folder: &str, parent: Option<ModuleId>, is_test: bool) -> usize {
        let (file, folder) = (file.into(), folder.into());
        self.modules.push(Module { file, folder, parent, is_test, ..Module::default() });
        self.modules.len() - 1
    }

    fn bind(&mut self, id: ModuleId, name: &str, is_public: bool, meaning: Meaning) {
        self.modules[id].bindings.push(Binding { name: name.into(), is_public, meaning });
    }

    fn read_file(&mut self, file: &str, folder: &str, parent: Option<usize>, test: bool) -> usize {
        let text = self.sources.get(file).unwrap_or_else(|| panic!("{file} is missing"));
        let tokens = text.parse().unwrap_or_else(|error| panic!("{file}: {error}"));
        let id = self.add(file, folder, parent, test);
        self.read_tokens(id, tokens, true);
        id
    }

    /// `is_top` says that items here belong to the module, unlike those in a function or `impl`.
    fn read_tokens(&mut self, id: ModuleId, tokens: TokenStream, is_top: bool) {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let words = words(&tokens);
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let mut prefix = Prefix::default();
        let mut at = 0;
        while at < tokens.len() {
            let line = tokens[at].span().start().line;
            let before = &words[..at];
            let mut length = 1;
            match words[at..] {
                ["#", "[]", ..] => {
                    let text = group(&tokens[at + 1]).unwrap().stream().to_string();
                    prefix.attributes.push(text.split_whitespace().collect());
                    length = 2;
                }
                ["pub", ..] => prefix.is_public = true,
                ["mod", name, ";" | "{}", ..] => {
                    self.read_mod(id, name, group(&tokens[at + 2]), &prefix);
                    length = 3;
                }
                ["use", next, ..] if next != "<" => {
                    length = words[at..].iter().position(|&word| word == ";").unwrap_or(1);
                    self.read_use(id, &tokens[at + 1..at + length], &[], prefix.is_public);
                }
                ["macro_rules", "!", name, ..] => {
                    let owner = if prefix.has("macro_export") { ROOT } else { id };
                    self.bind(owner, name, true, Meaning::Item(id));
                    self.bind(owner, &format!("{name}!"), true, Meaning::Item(id));
                    length = 3;
                }
                [name, ..] if is_name(name) && defines_next(before) => {
                    let is_qualifier = matches!(name, "fn" | "unsafe" | "extern" | "mut");
                    if is_top && !is_qualifier {
                        self.bind(id, name, prefix.is_public, Meaning::Item(id));
                    }
                }
                // A member, a lifetime, or the rest of a path that starts elsewhere.
                [_, ..] if continues(before) && group(&tokens[at]).is_none() => {}
                // A new field or parameter.
                [name, ":", ..] if is_name(name) => {}
                [name, ..] if is_name(name) || name == "$" => {
                    let path;
                    (path, length) = read_path(&words[at..]);
                    if let ([name], ["!", ..]) = (&path[..], &words[at + length..]) {
                        self.modules[id].mentions.push((vec![format!("{name}!")], line));
                    }
                    self.modules[id].mentions.push((path, line));
                }
                _ => {
                    if let Some(group) = group(&tokens[at]) {
                        let holds_items =
                            matches!(before, [.., "!" | "extern"] | [.., "extern", _]);
                        self.read_tokens(id, group.stream(), is_top && holds_items);
                    }
                }
            }
            at += length;
            if matches!(words[at - 1], ";" | "{}") {
                prefix = Prefix::default();
            }
        }
    }

    fn read_mod(&mut self, id: ModuleId, name: &str, body: Option<&Group>, prefix: &Prefix) {
        let Module { file, folder, is_test, .. } = &self.modules[id];
        let is_test = *is_test || prefix.has("cfg(test)") || prefix.has("cfg(all(test,");
        let (file, folder) = (file.clone(), format!("{folder}/{name}"));
        let mut children = Vec::new();
        if let Some(body) = body {
            children.push(self.add(&file, &folder, Some(id), is_test));
            self.read_tokens(children[0], body.stream(), true);
        } else {
            let is_inline = self.modules[id].parent.is_some_and(|it| self.modules[it].file == file);
            let base = if is_inline { folder_of(&folder) } else { folder_of(&file) };
            for path in prefix.paths().map(|path| join(base, path)) {
                children.push(self.read_file(&path, folder_of(&path), Some(id), is_test));
            }
            for path in [format!("{folder}.rs"), format!("{folder}/mod.rs")] {
                if self.sources.contains_key(&path) && !prefix.has("path=") {
                    children.push(self.read_file(&path, &folder, Some(id), is_test));
                }
            }
        }
        for child in children {
            self.bind(id, name, prefix.is_public, Meaning::Module(child));
            if prefix.has("macro_use") {
                let mut macros = self.modules[child].bindings.clone();
                macros.retain(|binding| binding.name.ends_with('!'));
                self.modules[id].bindings.extend(macros);
            }
        }
    }

    /// Reads the branches of a `use` tree that follow the segments `stem`.
    fn read_use(&mut self, id: ModuleId, tree: &[TokenTree], stem: &[String], is_public: bool) {
        for branch in tree.split(|token| is_punct(token, ',')) {
            let Some(last) = branch.last() else { continue };
            let words = words(branch);
            let words: Vec<_> = words.iter().map(String::as_str).collect();
            let mut path = [stem, &read_path(&words).0].concat();
            if let Some(group) = group(last) {
                let tree: Vec<_> = group.stream().into_iter().collect();
                self.read_use(id, &tree, &path, is_public);
                continue;
            }
            if path.len() > 1 {
                path.pop_if(|segment| segment == "self");
            }
            let name = match (&words[..], path.last()) {
                ([.., "as", alias], _) => alias.to_string(),
                (_, last) => last.cloned().unwrap_or_default(),
            };
            if !is_public {
                self.modules[id].mentions.push((path.clone(), last.span().start().line));
            }
            if name != "_" {
                self.bind(id, &name, is_public, Meaning::Use(path));
            }
        }
    }
}

/// One word for each token. A group is its brackets, and both halves of `::` are `::`.
fn words(tokens: &[TokenTree]) -> Vec<String> {
    let starts_separator = |at: usize| {
        matches!(&tokens[at..], [TokenTree::Punct(first), second, ..]
            if first.as_char() == ':' && first.spacing() == Spacing::Joint && is_punct(second, ':'))
    };
    let word = |(at, token): (usize, &TokenTree)| match group(token).map(Group::delimiter) {
        Some(Delimiter::Brace) => "{}".into(),
        Some(Delimiter::Bracket) => "[]".into(),
        Some(_) => "()".into(),
        None if starts_separator(at) || at > 0 && starts_separator(at - 1) => "::".into(),
        None => token.to_string(),
    };
    tokens.iter().enumerate().map(word).collect()
}

/// The path that starts `words`, and how many of them it takes.
fn read_path(words: &[&str]) -> (Vec<String>, usize) {
    let (segment, length) = match words {
        ["$", "crate", ..] => ("crate", 2),
        ["$", name, ..] if is_name(name) => (VARIABLE, 2),
        [name, ..] if is_name(name) || matches!(*name, GLOB | "$") => (*name, 1),
        // The empty name is bound nowhere, like the other crate that `::` leads to.
        ["::", ..] => ("", 0),
        _ => return (Vec::new(), 0),
    };
    match &words[length..] {
        ["::", "::", rest @ ..] => {
            let (rest, more) = read_path(rest);
            ([vec![segment.into()], rest].concat(), length + 2 + more)
        }
        _ => (vec![segment.into()], length),
    }
}

/// Whether a name after these words is that of a new item.
fn defines_next(before: &[&str]) -> bool {
    match before {
        [.., "'" | "*" | "raw", "static" | "const"] | [.., "'", "static", "mut"] => false,
        [.., "fn" | "struct" | "enum" | "union" | "trait" | "type" | "const" | "static"] => true,
        _ => before.ends_with(&["static", "mut"]),
    }
}

fn continues(before: &[&str]) -> bool {
    matches!(before, [.., "." | "'" | "::"]) && !before.ends_with(&[".", "."])
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

fn is_punct(token: &TokenTree, wanted: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == wanted)
}

fn group(token: &TokenTree) -> Option<&Group> {
    if let TokenTree::Group(group) = token { Some(group) } else { None }
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

fn module_path(file: &str) -> &str {
    file.strip_suffix("/mod.rs").unwrap_or(file.trim_end_matches(".rs"))
}

fn join(folder: &str, path: &str) -> String {
    match path.strip_prefix("../") {
        Some(rest) => join(folder_of(folder), rest),
        None => format!("{folder}/{path}"),
    }
}
