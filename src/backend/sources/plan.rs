//! What one cell asks of the sources backend.

use super::generator::Generator;
use super::options::{Options, Target};
use super::targets;
use crate::backend::cmake;
use crate::backend::planner::Planner;
use crate::backend::tag::Tag;
use crate::backend::{BuildPlan, Request, WheelPlan, third_party};
use crate::error::{Error, Result};
use crate::project::recipe::targets as written;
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
            third_parties.push(third_party::plan(request, name, written, cmake.defines.clone())?);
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
