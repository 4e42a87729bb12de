//! Finds and loads a recipe, and points at its lines in errors.

use std::path::{Path, PathBuf};

use super::schema::Recipe;
use super::yaml;
use crate::error::{Error, Result};
use crate::project::excerpt::excerpt;
use crate::system::limits::{RECIPE_COPIES, SETTINGS_FILE};

pub const FILE_NAME: &str = "whlfactory.yaml";

/// A recipe and where it came from. A project that has none gets an empty one.
#[derive(Debug)]
pub struct RecipeFile {
    pub recipe: Recipe,
    /// Where its relative paths start.
    pub folder: PathBuf,
    path: PathBuf,
    text: String,
    /// About the memory that the recipe takes.
    size: usize,
}

impl RecipeFile {
    /// `path` is a project's folder or a recipe.
    pub fn load(path: &Path) -> Result<Self> {
        let path = crate::system::files::real(path).map_err(|_| {
            Error::input(format!("{} does not exist", path.display()))
                .hint("name a project's folder, a recipe or an sdist; a subcommand comes first, and a list has commas")
        })?;
        let path = if path.is_dir() { recipe_in(&path)? } else { path };
        let folder = path.parent().expect("a file has a folder").to_owned();
        if path.extension().is_none_or(|suffix| suffix != "yaml" && suffix != "yml") {
            return Err(Error::input(format!("{} is not a recipe or an sdist", path.display()))
                .hint("name a project's folder, a .yaml file or a .tar.gz file"));
        }
        let text = if path.exists() {
            SETTINGS_FILE.read_text(&path).map_err(Error::into_input)?
        } else {
            String::new()
        };
        let (recipe, size) = yaml::parse(&text, &path)?;
        let file = Self { recipe, folder, path, text, size };
        file.check_copies(file.recipe.flavours.get().map_or(1, |map| map.0.len()))?;
        Ok(file)
    }

    pub fn path(&self) -> &PathBuf {
        &self.path
    }

    /// Comments count too.
    pub fn mentions(&self, text: &str) -> bool {
        self.text.contains(text)
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    /// Each flavour and each cell holds a copy of its settings.
    pub fn check_copies(&self, copies: usize) -> Result<()> {
        RECIPE_COPIES.check(format_args!("the recipe, for {copies} flavours or cells,"), self.size * copies)
    }

    /// Adds to `error` the recipe's line that holds `value`, if there is one.
    pub fn point_at(&self, error: Error, value: &str) -> Error {
        for (index, line) in self.text.lines().enumerate() {
            if !line.trim_start().starts_with('#')
                && let Some(start) = line.find(value)
            {
                let column = line[..start].chars().count() + 1;
                return error.detail(excerpt(&self.path, &self.text, index + 1, column)).into_input();
            }
        }
        error.into_input()
    }
}

fn recipe_in(folder: &Path) -> Result<PathBuf> {
    let recipe = folder.join(FILE_NAME);
    let misnamed = recipe.with_extension("yml");
    if misnamed.exists() && !recipe.exists() {
        return Err(Error::input(format!("{} would not be read", misnamed.display()))
            .hint(format!("rename it to {FILE_NAME}, or name it on the command line")));
    }
    Ok(recipe)
}
