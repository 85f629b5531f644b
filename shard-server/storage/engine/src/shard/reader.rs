//! Shard reader, like Lucene's `DirectoryReader`: an open segment list. It can be searched, and
//! keeps its files on disk until it is dropped.

use std::sync::Arc;

use super::files::{Files, Pin};
use super::list::{ListedSegment, SegmentList};
use crate::segment::{LiveSegment, View};
use crate::{Error, Result};

/// An open [`SegmentList`].
pub struct ShardReader {
    list: SegmentList,
    view: Arc<View>,
    pins: Vec<Arc<Pin>>,
}

impl ShardReader {
    pub(super) fn open(files: &Files, list: SegmentList) -> Result<Arc<Self>> {
        let pins = list.files().into_iter().map(|file| files.pin_verified(&file));
        let pins = pins.collect::<Result<_>>()?;
        let segments = list.segments.iter().map(|listed| open_segment(files, listed));
        let view = Arc::new(View::new(segments.collect::<Result<_>>()?));
        Ok(Arc::new(Self { list, view, pins }))
    }

    pub fn list(&self) -> &SegmentList {
        &self.list
    }

    /// The segments, in the list's order. They stay readable even after their files are removed.
    pub fn view(&self) -> &Arc<View> {
        &self.view
    }

    pub(super) fn pins(&self) -> impl Iterator<Item = &Pin> {
        self.pins.iter().map(Arc::as_ref)
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = (&ListedSegment, &LiveSegment)> {
        self.list.segments.iter().zip(self.view.segments())
    }
}

fn open_segment(files: &Files, listed: &ListedSegment) -> Result<LiveSegment> {
    let id = listed.file.id;
    let segment = files.segment(id)?;
    if segment.max_doc() != listed.max_doc {
        return Err(Error::corrupt(id, "it does not hold as many documents as its list says"));
    }
    Ok(LiveSegment { segment, live: files.live_docs(listed)? })
}
