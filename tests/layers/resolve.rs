//! Follows each mentioned path to the file that defines its item.

use std::collections::BTreeMap;
use std::iter::successors;

use crate::parse::{GLOB, Meaning, Module, ModuleId, ROOT};

/// For each importing file and imported file, a mention that makes it so, as a line of text.
pub type Imports<'a> = BTreeMap<(&'a str, &'a str), String>;

pub fn imports(modules: &[Module]) -> Imports<'_> {
    let mut imports = Imports::new();
    for (importer, module) in modules.iter().enumerate().filter(|(_, module)| !module.is_test) {
        for (path, line) in &module.mentions {
            let mut resolver = Resolver { modules, importer, pending: Vec::new() };
            for target in resolver.follow(importer, path) {
                // To name a module is not yet to import from it.
                let Target::Item(owner) = target else { continue };
                let (from, to) = (&*module.file, &*modules[owner].file);
                if from != to {
                    let mention = || format!("{from}:{line}: `{}` is in {to}", path.join("::"));
                    imports.entry((from, to)).or_insert_with(mention);
                }
            }
        }
    }
    imports
}

#[derive(Clone, Copy, PartialEq)]
enum Target {
    Module(ModuleId),
    /// An item of this module.
    Item(ModuleId),
    /// Something in another crate.
    External,
}

struct Resolver<'a> {
    modules: &'a [Module],
    importer: ModuleId,
    /// The look-ups under way. Globs may lead back to one of them.
    pending: Vec<(ModuleId, &'a str)>,
}

impl<'a> Resolver<'a> {
    /// All that `path` can mean in the module `start`; each `cfg` may give it another meaning.
    fn follow(&mut self, start: ModuleId, path: &'a [String]) -> Vec<Target> {
        let mut targets = vec![Target::Module(start)];
        for (index, segment) in path.iter().enumerate() {
            // A function may share its name with a module, but no path continues through it.
            if targets.iter().any(|target| matches!(target, Target::Module(_))) {
                targets.retain(|target| matches!(target, Target::Module(_)));
            }
            let step = |target| match target {
                Target::Module(id) => self.step(id, segment, index == 0),
                other => vec![other],
            };
            targets = targets.into_iter().flat_map(step).collect();
        }
        targets
    }

    fn step(&mut self, id: ModuleId, segment: &'a str, is_first: bool) -> Vec<Target> {
        let found = match segment {
            "crate" => vec![Target::Module(ROOT)],
            "self" => vec![Target::Module(id)],
            "super" => self.modules[id].parent.map(Target::Module).into_iter().collect(),
            name if name.ends_with('!') => (self.ancestors(id))
                .map(|id| self.look_up(id, name, id))
                .find(|found| !found.is_empty())
                .unwrap_or_default(),
            GLOB => vec![Target::Item(id)],
            name => self.look_up(id, name, id),
        };
        match (found.is_empty(), is_first) {
            (false, _) => found,
            (true, true) => vec![Target::External],
            // The code compiles, so a macro defines the item here.
            (true, false) => vec![Target::Item(id)],
        }
    }

    /// The meanings of `name` in the module `id` that the module `viewer` may see.
    fn look_up(&mut self, id: ModuleId, name: &'a str, viewer: ModuleId) -> Vec<Target> {
        let sees_private = self.ancestors(viewer).any(|ancestor| ancestor == id);
        let bindings = self.modules[id].bindings.iter().filter(|it| it.is_public || sees_private);
        let is_pending = self.pending.contains(&(id, name));
        self.pending.push((id, name));
        let mut found = Vec::new();
        for binding in bindings.clone().filter(|binding| binding.name == name) {
            match &binding.meaning {
                Meaning::Module(child) => found.push(Target::Module(*child)),
                Meaning::Item(owner) => found.push(Target::Item(*owner)),
                Meaning::Use(path) if !is_pending => found.extend(self.follow(id, path)),
                Meaning::Use(_) => {}
            }
        }
        if found.is_empty() && !is_pending {
            for binding in bindings.filter(|binding| binding.name == GLOB) {
                let Meaning::Use(path) = &binding.meaning else { continue };
                for target in self.follow(id, &path[..path.len() - 1]) {
                    if let Target::Module(source) = target {
                        found.extend(self.look_up(source, name, id));
                    }
                }
            }
        }
        self.pending.pop();

        // Of the files that `cfg` chooses between, one is never built with the others.
        let mut own = self.ancestors(self.importer).map(Target::Module);
        if let Some(own) = own.find(|own| found.contains(own)) {
            found.retain(|&target| target == own || !matches!(target, Target::Module(_)));
        }
        found
    }

    /// The module and those around it, innermost first.
    fn ancestors(&self, id: ModuleId) -> impl Iterator<Item = ModuleId> + use<'a> {
        let modules = self.modules;
        successors(Some(id), move |&id| modules[id].parent)
    }
}
