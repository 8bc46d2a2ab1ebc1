# A picture is of one kind, but may also show a building, and a crowd or a portrait.
templates: ["{}"]
top: 3
threshold: 0.8
none:
  - a page of text
  - a printed page of text from an old book
  - a page of an early printed book in blackletter
  - an incunable
  - a page of verse
  - a page of a sixteenth century printed book
  - a page of German text in Fraktur
  - a page of French text
  - a page of Latin text
  - a newspaper page with columns of text
  - a typewritten document
  - a blank page
  - a blank sheet of old paper
  - an empty page of an old book
  - a plain white image
  - a plain black image
  - a plain grey background
  - a landscape
  - a forest
  - a road
  - a room
  - an animal
  - a plant
  - a vehicle
  - a ship
  - a machine
  - an object
  - a texture
  - people at work
  - a few people
  - a religious woodcut
  - a woodcut illustration in a book
  - a crude woodcut from a chapbook
  - a woodcut of a standing figure
  - a woodcut of a figure in historical costume
  - a woodcut of people fighting
  - an old wood engraving of a scene with figures
  - a page of a chapbook with a woodcut and verses
  - a painting of a scene with figures
  - a newspaper article with a picture
  - a newspaper clipping with a photograph and a caption
  - a line drawing in a newspaper
  - a fashion drawing in a newspaper
  - an allegorical engraving
  - a painting
  - an old photograph
  - an old colour photograph
  - workers in a factory
  - a worker at a machine
  - farm workers in a field
  - an old photograph of soldiers
  - people on a boat
  - people talking in a room
  - an aeroplane
  - a train
  - a railway yard
  - industrial machinery
  - a farm landscape
  - a garden
  - a fire
  - a statue
  - a page of a photo album
  - a book illustration
  - a pencil sketch
  - a fashion plate
  - a drawing of a soldier
  - an etching of a landscape
media:
  woodcut:
    - a woodcut
    - a crude woodcut from a chapbook
    - a woodcut of a standing figure
    - a woodcut of a scene with figures
  other:
    - a photograph
    - a black and white photograph of a person
    - a halftone photograph printed in a newspaper
    - an oil painting
    - a pencil sketch
    - an engraved portrait
    - a lithograph
    - a caricature
    - a cartoon in a newspaper
    - a comic strip
    - a political cartoon
    - a satirical print
    - an editorial cartoon drawn in ink
    - a humorous drawing with a caption
    - a nineteenth-century newspaper caricature
    - a pen and ink cartoon with hatching
    - a page of a satirical magazine
labels:
  building:
    names: {en: building, nl: gebouw, de: Gebäude, fr: bâtiment}
    uri: http://vocab.getty.edu/aat/300004792
    group: architecture
    prompts:
      - a building
      - an old photograph of a building
      - the facade of a building
      - an engraving of a building
      - a house
      - a church
      - a palace
      - a street with buildings
      - a photograph of a building printed in a book
      - a wooden house
      - a ruined building
  cartoon:
    names: {en: cartoon, nl: spotprent, de: Karikatur, fr: dessin de presse}
    uri: http://vocab.getty.edu/aat/300123430
    group: kind
    unsuited_to: [woodcut]
    prompts:
      - a cartoon
      - a political cartoon
      - a satirical caricature
      - a comic strip
      - a humorous drawing from a newspaper
      - an editorial cartoon drawn in ink
      - a satirical print
  chess:
    names: {en: chess diagram, nl: schaakdiagram, de: Schachdiagramm, fr: diagramme d'échecs}
    uri: http://www.wikidata.org/entity/Q718
    group: kind
    prompts:
      - a chess diagram
      - a chess problem printed in a newspaper
      - a diagram of a draughts problem
  crowd:
    names: {en: crowd, nl: menigte, de: Menschenmenge, fr: foule}
    group: people
    prompts:
      - a crowd
      - a large crowd of people
      - an old photograph of a crowd in the street
      - a crowd gathered in front of a building
      - a crowd of spectators
      - many people gathered together
  logo:
    names: {en: logo, nl: logo, de: Logo, fr: logo}
    uri: http://www.wikidata.org/entity/Q1886349
    group: kind
    prompts:
      - a logo
      - a company logo
      - a brand emblem
      - a trademark
      - a wordmark logo
  map:
    names: {en: map, nl: kaart, de: Karte, fr: carte}
    uri: http://vocab.getty.edu/aat/300028094
    group: kind
    prompts:
      - a map
      - an old map
      - a map printed in a newspaper
      - a street map of a city
      - a topographic map
      - a nautical chart
      - a sketch map
  schematic:
    names: {en: schematic, nl: schema, de: Schema, fr: schéma}
    uri: http://www.wikidata.org/entity/Q192521
    group: kind
    prompts:
      - a schematic diagram
      - a technical drawing
      - a floor plan
      - an architectural plan
      - an architectural drawing with elevation and section
      - a circuit diagram
      - a patent drawing of a machine
      - a geometric diagram
  sheet-music:
    names: {en: sheet music, nl: bladmuziek, de: Noten, fr: partition}
    uri: http://vocab.getty.edu/aat/300026430
    group: kind
    prompts:
      - sheet music
      - a musical score
      - a line of music notation
      - a song with notes and lyrics
      - a medieval chant manuscript with staves
  weather-report:
    names: {en: weather report, nl: weerbericht, de: Wetterbericht, fr: bulletin météorologique}
    group: kind
    prompts:
      - a weather report
      - a weather map with isobars
      - a weather forecast in a newspaper
      - a table of meteorological observations
  portrait:
    names: {en: portrait, nl: portret, de: Porträt, fr: portrait}
    uri: http://vocab.getty.edu/aat/300015637
    group: people
    unsuited_to: [woodcut]
    prompts:
      - a portrait of a person
      - a portrait photograph
      - an engraved portrait
      - a painted portrait
      - a posed group portrait
  table:
    names: {en: table, nl: tabel, de: Tabelle, fr: tableau}
    uri: http://www.wikidata.org/entity/Q496946
    group: kind
    prompts:
      - a table of numbers
      - a printed statistical table
      - a ledger with columns of figures
      - a timetable
  chart:
    names: {en: chart, nl: grafiek, de: Diagramm, fr: graphique}
    uri: http://vocab.getty.edu/aat/300026848
    group: kind
    prompts:
      - a line graph
      - a bar chart
  advertisement:
    names: {en: advertisement, nl: advertentie, de: Anzeige, fr: publicité}
    uri: http://vocab.getty.edu/aat/300193993
    group: kind
    prompts:
      - an advertisement
      - a vintage newspaper advertisement
      - a page of classified advertisements
  poster:
    names: {en: poster, nl: affiche, de: Plakat, fr: affiche}
    uri: http://vocab.getty.edu/aat/300027221
    group: kind
    prompts:
      - a poster
      - a propaganda poster
  ornament:
    names: {en: ornament, nl: ornament, de: Ornament, fr: ornement}
    uri: http://www.wikidata.org/entity/Q335261
    group: kind
    prompts:
      - a printer's ornament
      - an ornamental pattern
      - a single decorated initial letter
      - a decorative vignette
  title-page:
    names: {en: title page, nl: titelpagina, de: Titelblatt, fr: page de titre}
    uri: http://www.wikidata.org/entity/Q1339862
    group: kind
    prompts:
      - the title page of a book
      - a title page with the author, publisher and year
  binding:
    names: {en: binding, nl: boekband, de: Einband, fr: reliure}
    uri: http://www.wikidata.org/entity/Q1125338
    group: kind
    prompts:
      - the leather cover of an old book
      - the spine of a book
      - the edge of a closed book
      - a plain cloth book cover
      - marbled endpaper
      - a gold-tooled bookbinding
  colour-target:
    names: {en: colour target, nl: kleurenkaart, de: Farbkarte, fr: mire de couleurs}
    group: kind
    prompts:
      - a colour checker calibration chart
      - a scanner test target
  coat-of-arms:
    names: {en: coat of arms, nl: wapenschild, de: Wappen, fr: armoiries}
    uri: http://www.wikidata.org/entity/Q14659
    group: kind
    prompts:
      - a heraldic coat of arms
      - an armorial bookplate
  postage-stamp:
    names: {en: postage stamp, nl: postzegel, de: Briefmarke, fr: timbre-poste}
    uri: http://vocab.getty.edu/aat/300037321
    group: kind
    prompts:
      - a postage stamp
  coin:
    names: {en: coin or medal, nl: munt of penning, de: Münze oder Medaille, fr: monnaie ou médaille}
    uri: http://vocab.getty.edu/aat/300037222
    group: kind
    prompts:
      - old coins
      - a medal
  manuscript:
    names: {en: manuscript, nl: handschrift, de: Handschrift, fr: manuscrit}
    uri: http://vocab.getty.edu/aat/300028569
    group: kind
    prompts:
      - a handwritten letter
      - a page of cursive handwriting
      - a handwritten medieval manuscript
