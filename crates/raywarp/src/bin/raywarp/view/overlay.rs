//! Text over the picture.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

const FONT: (FontWeight, RasterHeight) = (FontWeight::Regular, RasterHeight::Size16);
const GLYPH_WIDTH: usize = get_raster_width(FONT.0, FONT.1);
const GLYPH_HEIGHT: usize = FONT.1.val();
/// The space round the text, in pixels of the font.
const MARGIN: usize = 6;

/// The colours behind an error and behind other text, as 0x00RRGGBB.
pub const RED: u32 = 0x8c_1414;
pub const GREY: u32 = 0x20_2020;

/// Panels of white text, stacked from the top left corner of a window's pixels.
pub struct Overlay<'a> {
    pixels: &'a mut [u32],
    width: usize,
    /// The width of a pixel of the font.
    scale: usize,
    /// Where the next panel starts, in pixels of the font.
    top: usize,
}

impl<'a> Overlay<'a> {
    pub fn new(pixels: &'a mut [u32], width: u32, scale: f64) -> Self {
        Self { pixels, width: width as usize, scale: (scale.round() as usize).max(1), top: 0 }
    }

    /// Adds a panel. Lines that are too long for the window continue on the next.
    pub fn panel(&mut self, text: &str, background: u32) {
        let columns = ((self.width / self.scale).saturating_sub(2 * MARGIN) / GLYPH_WIDTH).max(1);
        let lines = Vec::from_iter(text.lines().map(|line| Vec::from_iter(line.chars())));
        let lines = Vec::from_iter(lines.iter().flat_map(|line| line.chunks(columns)));
        let width = lines.iter().map(|line| line.len()).max().unwrap_or(0) * GLYPH_WIDTH + 2 * MARGIN;
        let height = lines.len() * GLYPH_HEIGHT + 2 * MARGIN;
        for y in 0..height {
            (0..width).for_each(|x| self.plot(x, y, background));
        }
        for (line, top) in lines.into_iter().zip((MARGIN..).step_by(GLYPH_HEIGHT)) {
            for (&character, left) in line.iter().zip((MARGIN..).step_by(GLYPH_WIDTH)) {
                let glyph = [character, '?'].into_iter().find_map(|shown| get_raster(shown, FONT.0, FONT.1));
                for (y, row) in (top..).zip(glyph.iter().flat_map(|glyph| glyph.rows())) {
                    (left..).zip(row).for_each(|(x, &cover)| self.plot(x, y, whiten(background, cover)));
                }
            }
        }
        self.top += height;
    }

    /// Sets a pixel of the font, counted from the panel's corner, as far as it is in the window.
    fn plot(&mut self, x: usize, y: usize, colour: u32) {
        let lines = self.pixels.chunks_mut(self.width).skip((self.top + y) * self.scale).take(self.scale);
        lines
            .flat_map(|line| line.iter_mut().skip(x * self.scale).take(self.scale))
            .for_each(|pixel| *pixel = colour);
    }
}

fn whiten(colour: u32, cover: u8) -> u32 {
    let lift = |channel: u8| channel + (u16::from(255 - channel) * u16::from(cover) / 255) as u8;
    u32::from_be_bytes(colour.to_be_bytes().map(lift)) & 0xff_ffff
}
