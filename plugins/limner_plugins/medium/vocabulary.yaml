# The four media exclude each other. A binding or a colour target is none of them.
templates: ["{}"]
top: 2
sharpness: 150
floor: 0
threshold: 0.7
none:
  - the leather cover of an old book
  - the spine of a book
  - the edge of a closed book
  - a plain cloth book cover
  - marbled endpaper
  - a colour checker calibration chart
labels:
  photograph:
    names: {en: photograph, nl: foto, de: Fotografie, fr: photographie}
    uri: http://vocab.getty.edu/aat/300046300
    prompts:
      - a photograph
      - a black and white photograph
      - an old sepia photograph
      - a colour photograph
      - a halftone photograph printed in a newspaper
      - a press photograph from a glass negative
      - a photograph mounted on an album page
      - a photographic portrait
      - a black and white photograph of a building
      - a black and white photograph of people
      - a photograph of an object
      - a photograph printed in a book with a caption
      - a photo of a landscape
      - a photo of a room
      - a photo of an animal
      - a close-up photo of a wall or the ground
      - a photo of the sky
      - a newspaper clipping with a halftone photograph and a caption
      - a grainy high-contrast photograph in an old newspaper
      - a portrait photograph in an old newspaper with a name below
      - a dark microfilm scan of a newspaper photograph
      - a hand-tinted photographic postcard
      - a press photograph with a decorative border in a newspaper
  illustration:
    names: {en: illustration, nl: illustratie, de: Illustration, fr: illustration}
    uri: http://vocab.getty.edu/aat/300015578
    prompts:
      - an illustration
      - a drawing
      - an engraving
      - a pen and ink drawing printed in a newspaper
      - a caricature
      - a lithograph
      - a woodcut
      - an etching
      - a hand-coloured print
      - a watercolour
      - a painting
      - a pencil sketch
      - a map
      - a technical drawing
      - an engraving of a building
      - an engraved portrait
      - a miniature in an illuminated manuscript
      - a logo
      - a diagram
      - a silhouette
      - an illustration printed in a book with a caption
      - a drawing on a page of a book
      - a plate with an etching in a book
      - a watercolour reproduced in a book
      - a drawing mounted on an album page
      - a cartoon with a caption
      - a page of an old book with a large engraving
      - a page of an old book with a large woodcut
      - a newspaper clipping with a line drawing and text
      - a comic strip in an old newspaper
      - a small line drawing above a column of newspaper text
      - an oil painting
      - an oil portrait painting
      - an oil painting of a landscape
      - a fashion drawing in a newspaper
      - a drawn heading with lettering in a newspaper
      - a line drawing of a device in a newspaper
      - a crude woodcut from a chapbook
  text:
    names: {en: text, nl: tekst, de: Text, fr: texte}
    uri: http://vocab.getty.edu/aat/300263751
    prompts:
      - a page of text
      - a printed page of text from an old book
      - a page of an early printed book in blackletter
      - a page of verse
      - a handwritten manuscript page
      - a handwritten letter
      - a typewritten document
      - a newspaper page with columns of text
      - a title page with only lettering
      - a table of numbers
      - a page of Chinese, Japanese or Korean text
      - a page of Arabic text
      - sheet music
      - a page with a few lines of text
  blank:
    names: {en: blank, nl: blanco, de: leer, fr: vierge}
    prompts:
      - a blank page
      - a blank sheet of old paper
      - an empty page of an old book
      - a blank page with stains and foxing
      - the blank back of a photograph
      - a plain white image
      - a plain black image
      - a plain grey background
      - an empty sheet of parchment
