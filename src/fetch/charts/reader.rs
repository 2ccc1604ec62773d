//! A [`Fetcher`] with one repository's credentials, as the source of charts for one scan.

use std::cell::Cell;

use tidegate_api::HelmOptions;
use tidegate_model::base::resources::Files;
use tidegate_render::scan::ChartSource;

use super::{Access, Error, Fetcher, is_remote};

pub struct Reader<'a> {
    fetcher: &'a Fetcher,
    access: Access,
    may_recover: Cell<bool>,
}

impl Fetcher {
    pub fn reader(&self, access: Access) -> Reader<'_> {
        Reader { fetcher: self, access, may_recover: Cell::new(false) }
    }
}

impl Reader<'_> {
    fn note(&self, error: Error) -> String {
        self.may_recover.update(|before| before || error.transient);
        error.message
    }
}

impl ChartSource for Reader<'_> {
    fn remote(&self, helm: &HelmOptions, folder: &str) -> Option<Result<Files, String>> {
        is_remote(helm).then(|| self.fetcher.chart(helm, folder, &self.access).map_err(|error| self.note(error)))
    }

    fn complete(
        &self,
        chart: &mut Files,
        folder: &str,
        download: bool,
        local: &dyn Fn(&str) -> Result<Files, String>,
    ) -> Result<(), String> {
        let local = |path: &str| local(path).map_err(Error::permanent);
        self.fetcher.complete(chart, folder, &self.access, download, &local).map_err(|error| self.note(error))
    }

    fn may_recover(&self) -> bool {
        self.may_recover.get()
    }
}
