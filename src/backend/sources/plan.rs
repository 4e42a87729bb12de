//! What one cell asks of the sources backend.

use std::path::Component::{CurDir, Normal};
use std::path::PathBuf;

use super::generator::Generator;
use super::options::{Options, Target};
use super::targets;
use super::third_party::{Source, ThirdParty};
use crate::backend::cmake::{self, Defines, Origin};
use crate::backend::planner::Planner;
use crate::backend::tag::Tag;
use crate::backend::{BuildPlan, Request, WheelPlan};
use crate::error::{Error, Result};
use crate::project::recipe::{Mode, Text, targets as written};
use crate::stage::Layout;

pub fn plan(request: Request, layout: Layout) -> Result<(BuildPlan, WheelPlan)> {
    let mut planner = Planner::new(request)?;
    let targets = targets::selected(&planner.request)?;
    let has_module = targets.iter().any(|target| target.place.is_module);
    let wheel = planner.wheel(true, || Ok(if has_module { "" } else { "py3" }.to_owned()), layout)?;
    let options = options(&planner, targets, &wheel.tag)?;
    cmake::add_tools(&mut planner, &options.cmake, &wheel.tag)?;
    Ok((planner.finish(Some(options)), wheel))
}

fn options(planner: &Planner, mut targets: Vec<Target>, tag: &Tag) -> Result<Options> {
    let request @ Request { project, flags, flavour, .. } = &planner.request;
    let mut cmake = cmake::resolve_options(planner, flavour.tree.root.join("project"), tag)?;
    cmake.python_hints = targets.iter().any(|target| target.place.is_module);
    if cmake.python_hints && tag.is_shared && tag.stable_abi.is_none() {
        let error = Error::input(format!("a {} wheel cannot hold an extension module", tag.text));
        let error = error.hint("remove `wheel.py-api`, or write cp39 or the like for the stable ABI");
        return Err(project.file.point_at(error, "py-api"));
    }
    for (name, value) in cmake.defines.take(|name| !name.starts_with("CMAKE_")) {
        targets::check_macro(&name, &value).map_err(|error| project.file.point_at(error, &name))?;
        let is_flag = flags.defines.iter().any(|define| define.starts_with(&format!("{name}=")));
        for target in targets.iter_mut().filter(|target| is_flag || !target.macros.contains_key(&name)) {
            target.macros.insert(name.clone(), value.clone());
        }
    }

    let build = flavour.layer.build.or_default();
    let mut third_parties = Vec::new();
    for (name, written) in build.third_party.entries() {
        if targets.iter().any(|target| target.third_parties.iter().any(|needed| needed == name)) {
            let party = third_party(request, name, written, cmake.defines.clone());
            third_parties.push(party.map_err(|error| project.file.point_at(error, &format!("{name}:")))?);
        }
    }
    let generators = build.generate.items().iter().map(|written| generator(request, written));
    let generators =
        generators.collect::<Result<_>>().map_err(|error| project.file.point_at(error, "generate:"))?;
    Ok(Options { cmake, targets, generators, third_parties })
}

fn generator(request: &Request, written: &written::Generator) -> Result<Generator> {
    let command =
        written.command.get().ok_or_else(|| Error::input("an entry of `generate` has no `command`"))?;
    let paths = written.inputs.get().map(|texts| request.placeholders.paths(texts)).transpose()?;
    Ok(Generator { command: request.placeholders.command(command)?, inputs: paths })
}

/// `defines` are the project's own, which choose its compilers and their flags.
fn third_party(
    request: &Request,
    name: &str,
    written: &written::ThirdParty,
    mut defines: Defines,
) -> Result<ThirdParty> {
    if !targets::is_plain(name) {
        return Err(Error::input(format!("a third party cannot be called {name:?}")).hint(targets::PLAIN));
    }
    // One build serves every interpreter, so their placeholders have no value here.
    let placeholders = request.flavour.placeholders.clone().with_variables(&request.variables);
    let fill = |text: Option<&Text>| -> Result<Option<String>> {
        Ok(text.map(|text| placeholders.fill(text)).transpose()?.filter(|text| !text.is_empty()))
    };
    let source_dir = fill(written.source_dir.get())?.unwrap_or_default();
    // A `path` that comes out empty, as from a variable that is not set, leaves the choice to `git`.
    let has_path = fill(written.path.get())?.is_some();
    let source = match (written.path.get(), written.git.get()) {
        (Some(path), _) if has_path => {
            let folder = placeholders.path(path)?;
            let lists = folder.join(&source_dir).join("CMakeLists.txt");
            targets::check_exists(request, &lists, "check the third party's `path` and `source-dir`")?;
            Source::Folder(folder)
        }
        (_, Some(git)) => {
            let url = placeholders.fill(git)?;
            let revision = fill(written.revision.get())?.filter(|text| !text.starts_with('-'));
            let revision = revision.ok_or_else(|| {
                Error::input(format!("the third party {name} has no `revision`"))
                    .hint("name a commit, a tag or a branch")
            })?;
            let url = if url.contains(':') { url } else { placeholders.path(git)?.display().to_string() };
            Source::Git { url, revision }
        }
        (_, None) => {
            return Err(Error::input(format!("the third party {name} needs a `path` or a `git`")));
        }
    };
    if !PathBuf::from(&source_dir).components().all(|part| matches!(part, Normal(_) | CurDir)) {
        return Err(Error::input(format!("the `source-dir` of {name} is not inside its folder"))
            .hint("write a relative path with no `..`"));
    }
    for (key, text) in written.define.entries() {
        if key.split(':').next() == Some("CMAKE_BUILD_TYPE") {
            let error = Error::input(format!("{name} sets CMAKE_BUILD_TYPE"));
            return Err(error.hint("give it a `mode` instead"));
        }
        defines.set(key, &placeholders.fill(text)?, Origin::Ours("a third party's `define`"))?;
    }
    let places = [&written.git, &written.revision].into_iter().filter_map(|key| key.get());
    let places = String::from_iter(places.map(ToString::to_string));
    let locating =
        request.variables.keys().filter(|name| places.contains(&format!("${{env.{name}}}"))).cloned();
    Ok(ThirdParty {
        name: name.to_owned(),
        source,
        source_dir,
        build_type: written.mode.get().copied().unwrap_or(Mode::Release).build_type(),
        defines,
        locating_variables: locating.collect(),
        package: fill(written.package.get())?,
        gpu: written.gpu.or_default() && request.flavour.gpu.is_some(),
    })
}
