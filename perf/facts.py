"""Twelve model-written facts in each of six languages, each with a question that words it differently."""

_LINES = {
    "English": """
        The spare key is under the blue flowerpot. | Where can I find the extra key?
        Our dog is allergic to chicken. | What food makes the dog ill?
        The rent is due on the fifth of each month. | When must the rent be paid?
        My sister works as a nurse in a children's hospital. | What is my sister's job?
        The car needs new tyres before winter. | What must be replaced on the car?
        Grandmother's birthday is on the ninth of April. | On what day was grandmother born?
        The office printer only takes recycled paper. | Which paper goes in the printer?
        We are going to the seaside by train in August. | How are we travelling on holiday?
        The dentist told me to stop drinking lemonade. | Which drink should I give up?
        The piano lesson was moved to Thursday evening. | When is the piano class now?
        The neighbour borrowed our ladder last week. | Who has the ladder?
        The tomatoes in the garden are watered every morning. | How often do the tomatoes get water?
    """,
    "German": """
        Der Ersatzschlüssel liegt unter dem blauen Blumentopf. | Wo finde ich den zweiten Schlüssel?
        Unser Hund ist gegen Hühnerfleisch allergisch. | Welches Futter verträgt der Hund nicht?
        Die Miete ist am Fünften jedes Monats fällig. | Wann muss die Miete bezahlt werden?
        Meine Schwester arbeitet als Pflegerin in einer Kinderklinik. | Welchen Beruf hat meine Schwester?
        Das Auto braucht vor dem Winter neue Reifen. | Was muss am Wagen ersetzt werden?
        Großmutter hat am neunten April Geburtstag. | An welchem Tag wurde Oma geboren?
        Der Drucker im Büro nimmt nur Recyclingpapier. | Welches Papier gehört in den Drucker?
        Im August fahren wir mit dem Zug ans Meer. | Womit reisen wir in den Urlaub?
        Der Zahnarzt hat mir Limonade verboten. | Auf welches Getränk soll ich verzichten?
        Die Klavierstunde wurde auf Donnerstagabend verlegt. | Wann ist jetzt der Klavierunterricht?
        Der Nachbar hat sich letzte Woche unsere Leiter geliehen. | Wer hat die Leiter?
        Die Tomaten im Garten werden jeden Morgen gegossen. | Wie oft bekommen die Tomaten Wasser?
    """,
    "Spanish": """
        La llave de repuesto está debajo de la maceta azul. | ¿Dónde encuentro la otra llave?
        Nuestro perro es alérgico al pollo. | ¿Qué comida le sienta mal al perro?
        El alquiler vence el día cinco de cada mes. | ¿Cuándo hay que pagar la renta?
        Mi hermana trabaja de enfermera en un hospital infantil. | ¿A qué se dedica mi hermana?
        El coche necesita neumáticos nuevos antes del invierno. | ¿Qué hay que cambiarle al auto?
        El cumpleaños de la abuela es el nueve de abril. | ¿Qué día nació la abuela?
        La impresora de la oficina solo admite papel reciclado. | ¿Qué papel lleva la impresora?
        En agosto iremos a la playa en tren. | ¿Cómo viajaremos en vacaciones?
        El dentista me dijo que dejara la limonada. | ¿Qué bebida debo evitar?
        La clase de piano se pasó al jueves por la tarde. | ¿Cuándo es ahora la lección de piano?
        El vecino nos pidió prestada la escalera. | ¿Quién tiene la escalera?
        Los tomates del huerto se riegan cada mañana. | ¿Con qué frecuencia reciben agua los tomates?
    """,
    "Russian": """
        Запасной ключ лежит под синим цветочным горшком. | Где найти второй ключ?
        Наша собака не переносит курицу. | Какая еда вредна собаке?
        Аренду нужно вносить пятого числа каждого месяца. | Когда платить за квартиру?
        Моя сестра работает медсестрой в детской больнице. | Какая профессия моей сестры?
        Машине до зимы нужны новые шины. | Что надо заменить в автомобиле?
        День рождения бабушки девятого апреля. | Когда родилась бабушка?
        Офисный принтер принимает только переработанную бумагу. | Какую бумагу класть в принтер?
        Летом мы поедем на море поездом. | На чём мы отправимся в отпуск?
        Стоматолог запретил мне пить лимонад. | От какого напитка мне отказаться?
        Урок фортепиано перенесли на вечер четверга. | Когда теперь занятие по пианино?
        Сосед на прошлой неделе одолжил нашу лестницу. | Кто взял лестницу?
        Помидоры в саду поливают каждое утро. | Как часто помидоры получают воду?
    """,
    "Chinese": """
        备用钥匙放在蓝色花盆下面。 | 在哪里能找到另一把钥匙
        我们家的狗对鸡肉过敏。 | 狗不能吃什么
        房租每个月五号到期。 | 什么时候要交租金
        我姐姐在儿童医院当护士。 | 姐姐做什么工作
        汽车在冬天之前需要新轮胎。 | 车上有什么要更换
        奶奶的生日是四月九日。 | 奶奶是哪天出生的
        办公室的打印机只能用再生纸。 | 打印机里该放哪种纸
        八月我们坐火车去海边。 | 我们度假用什么交通工具
        牙医叫我别再喝柠檬汽水。 | 我应该戒掉哪种饮料
        钢琴课改到了星期四晚上。 | 现在什么时候学钢琴
        邻居上周借走了我们的梯子。 | 梯子在谁那里
        花园里的西红柿每天早上浇水。 | 番茄多久浇一次水
    """,
    "Thai": """
        กุญแจสำรองอยู่ใต้กระถางดอกไม้สีฟ้า | จะหากุญแจอีกดอกได้ที่ไหน
        สุนัขของเราแพ้เนื้อไก่ | หมากินอะไรไม่ได้
        ค่าเช่าครบกำหนดวันที่ห้าของทุกเดือน | ต้องจ่ายค่าเช่าเมื่อไร
        พี่สาวของฉันเป็นพยาบาลในโรงพยาบาลเด็ก | พี่สาวทำงานอะไร
        รถยนต์ต้องใช้ยางใหม่ก่อนฤดูหนาว | ต้องเปลี่ยนอะไรในรถ
        วันเกิดของคุณยายคือวันที่เก้าเมษายน | ยายเกิดวันไหน
        เครื่องพิมพ์ในสำนักงานใช้ได้แต่กระดาษรีไซเคิล | ต้องใส่กระดาษแบบไหนในเครื่องพิมพ์
        เดือนสิงหาคมเราจะนั่งรถไฟไปทะเล | เราจะเดินทางไปเที่ยวอย่างไร
        หมอฟันบอกให้ฉันเลิกดื่มน้ำมะนาว | ฉันควรงดเครื่องดื่มอะไร
        ชั้นเรียนเปียโนย้ายไปเป็นเย็นวันพฤหัสบดี | ตอนนี้เรียนเปียโนเมื่อไร
        เพื่อนบ้านยืมบันไดของเราไปเมื่อสัปดาห์ก่อน | บันไดอยู่ที่ใคร
        มะเขือเทศในสวนได้รับการรดน้ำทุกเช้า | รดน้ำมะเขือเทศบ่อยแค่ไหน
    """,
}


def facts(language: str) -> list[dict]:
    pairs = [line.strip().split(" | ") for line in _LINES[language].strip().split("\n")]
    return [
        record
        for n, (fact, question) in enumerate(pairs)
        for record in (
            {"id": n, "text": fact},
            {"question": question, "answer": fact, "evidence": [n], "split": "train"},
        )
    ]


LANGUAGES = list(_LINES)
